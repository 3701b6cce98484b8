package bucket

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCredentialsAsPeopleWriteThem(t *testing.T) {
	for text, problem := range map[string]string{
		"AWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=hush/+=":                                             "",
		"\ufeff# ours\r\n[default]\r\naws_access_key_id = id\r\naws_secret_access_key = hush/+=\r\nx = y": "",
		"export AWS_ACCESS_KEY_ID='id' # new\nexport AWS_SECRET_ACCESS_KEY=\"hush/+=\"\n\n":               "",
		"":                     "has no AWS_ACCESS_KEY_ID",
		"AWS_ACCESS_KEY_ID=id": "has no AWS_SECRET_ACCESS_KEY",
		"id:hush":              "line 1 is not NAME=VALUE",
		"[a]\naws_access_key_id=id\naws_secret_access_key=hush\n[b]":                   "line 4 begins a second profile",
		"AWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=hush\nAWS_SECRET_ACCESS_KEY=hush": "line 3 sets what an earlier one has",
		"AWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=“hush”":                           "not ASCII",
		"AWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=hush new":                         "has a space",
		"\xff\xfeA\x00": "not UTF-8",
	} {
		file := filepath.Join(t.TempDir(), "keys")
		check(os.WriteFile(file, []byte(text), 0o600))
		got, err := readKeys(file, []string{"AWS_ACCESS_KEY_ID=other", "AWS_SECRET_ACCESS_KEY=other"})
		if said := fmt.Sprint(err); problem == "" && got != (keys{"id", "hush/+=", ""}) || !strings.Contains(said, problem) || strings.Contains(said, "hush") {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	if got, err := readKeys("", []string{"AWS_ACCESS_KEY_ID=a", "AWS_SECRET_ACCESS_KEY=b", "AWS_SESSION_TOKEN=c"}); got != (keys{"a", "b", "c"}) {
		t.Errorf("the environment gives %v, %v", got, err)
	}
	if _, err := Open(Options{Config: Config{Endpoint: "http://127.0.0.1:1"}}); !strings.Contains(fmt.Sprint(err), "the environment has no AWS_ACCESS_KEY_ID") {
		t.Errorf("with no keys: %v", err)
	}
}

func TestEveryBadSettingIsNamed(t *testing.T) {
	good := Config{Endpoint: "https://s3.example.org/", Bucket: "files", Prefix: "/nodes/north/", Region: "eu-1"}
	if found := good.Problems(); found != nil || good.String() != "https://s3.example.org/files/nodes/north/" {
		t.Fatal(good, found)
	}
	for i, c := range []struct {
		want   string
		change func(*Config)
	}{
		{"no s3.endpoint", func(c *Config) { c.Endpoint = "" }},
		{"s3.endpoint", func(c *Config) { c.Endpoint = "s3.example.org" }},
		{"s3.endpoint", func(c *Config) { c.Endpoint = "https://id:hush@s3.example.org" }},
		{"s3.endpoint", func(c *Config) { c.Endpoint = "https://s3.example.org/files" }},
		{"s3.bucket", func(c *Config) { c.Bucket = "s3://files" }},
		{"s3.prefix", func(c *Config) { c.Prefix = "a/../b" }},
		{"s3.prefix", func(c *Config) { c.Prefix = "a//b" }},
		{"s3.region", func(c *Config) { c.Region = "" }},
	} {
		bad := good
		c.change(&bad)
		if said := fmt.Sprint(bad.Problems()); !strings.Contains(said, c.want) || strings.Contains(said, "hush") {
			t.Errorf("case %d: %s", i, said)
		}
	}
}
