package bucket

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/sjnode/sjnode/internal/conf"
)

// Config is the [s3] table of node.toml. It holds no secret, so it may be shown.
type Config struct {
	Endpoint        string `toml:"endpoint"`
	Bucket          string `toml:"bucket"`
	Prefix          string `toml:"prefix"`
	Region          string `toml:"region"`
	PathStyle       bool   `toml:"path_style"`
	CredentialsFile string `toml:"credentials_file"`
	MoveBack        bool   `toml:"move_back"`
}

// Defaults returns the table of a node that has no bucket.
func Defaults() Config { return Config{Region: "us-east-1", PathStyle: true} }

// Set reports whether there is a bucket.
func (c Config) Set() bool { return c.Endpoint != "" }

var plainName = regexp.MustCompile(`\A[\w.-]{1,100}\z`)

const maxPrefix = 200

// Problems lists what is wrong with the table.
func (c Config) Problems() (found []error) {
	if !c.Set() {
		if c.Bucket != "" || c.Prefix != "" || c.CredentialsFile != "" || c.MoveBack {
			found = append(found, errors.New(`[s3] has settings, but no s3.endpoint; write one such as "https://s3.example.org"`))
		}
		return found
	}
	// The endpoint is not quoted, since a wrong one may have a key in it.
	if u, err := url.Parse(c.Endpoint); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		found = append(found, errors.New(`s3.endpoint must be a scheme and a host alone, such as "https://s3.example.org"; the bucket and the keys have settings of their own`))
	}
	if s3utils.CheckValidBucketName(c.Bucket) != nil {
		found = append(found, fmt.Errorf(`s3.bucket is %q; write a bucket's bare name, such as "sjnode"`, c.Bucket))
	}
	odd := func(part string) bool { return !plainName.MatchString(part) || strings.Trim(part, ".") == "" }
	if prefix := strings.Trim(c.Prefix, "/"); len(prefix) > maxPrefix || prefix != "" && slices.ContainsFunc(strings.Split(prefix, "/"), odd) {
		found = append(found, fmt.Errorf(`s3.prefix is %q; write up to %d letters, digits, dots, dashes and single slashes, such as "nodes/north"`, c.Prefix, maxPrefix))
	}
	if !plainName.MatchString(c.Region) {
		found = append(found, fmt.Errorf(`s3.region is %q; write one such as "us-east-1"`, c.Region))
	}
	return found
}

// key returns the name of an object under the prefix.
func (c Config) key(name string) string {
	return strings.TrimPrefix(strings.Trim(c.Prefix, "/")+"/"+name, "/")
}

// String returns where the files are.
func (c Config) String() string {
	return strings.TrimRight(c.Endpoint, "/") + "/" + c.Bucket + "/" + c.key("")
}

const (
	varID     = "AWS_ACCESS_KEY_ID"
	varSecret = "AWS_SECRET_ACCESS_KEY"
	varToken  = "AWS_SESSION_TOKEN"

	maxCredentials = 16 << 10
)

type keys struct{ id, secret, token string }

var (
	keyForm       = regexp.MustCompile(`\A[!#-&(-~]*\z`) // no space or quote
	inlineComment = regexp.MustCompile(`\s+[#;].*`)
)

// readKeys takes them from a file or, if none is named, the environment, and from nowhere
// else. Its errors quote nothing that it has read.
func readKeys(file string, environ []string) (keys, error) {
	values, from := map[string]string{}, file
	if file == "" {
		from = "the environment"
		for _, pair := range environ {
			name, value, _ := strings.Cut(pair, "=")
			values[name] = strings.TrimSpace(value)
		}
	} else if text, err := conf.ReadText(file, maxCredentials); err != nil {
		return keys{}, fmt.Errorf("s3.credentials_file: %w", err)
	} else if err := parseKeys(string(text), values); err != nil {
		return keys{}, fmt.Errorf("%s: %w", file, err)
	}
	for _, name := range []string{varID, varSecret, varToken} {
		if values[name] == "" && name != varToken {
			return keys{}, fmt.Errorf("%s has no %s; give it and %s in s3.credentials_file, or else in the environment",
				from, name, map[string]string{varID: varSecret, varSecret: varID}[name])
		} else if !keyForm.MatchString(values[name]) {
			return keys{}, fmt.Errorf("%s in %s has a space, a quote or a character that is not ASCII; write the key alone", name, from)
		}
	}
	return keys{values[varID], values[varSecret], values[varToken]}, nil
}

// parseKeys reads an environment file, or an AWS credentials file with one profile.
func parseKeys(text string, values map[string]string) error {
	profiles := 0
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		name, value, isPair := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		name, value = strings.ToUpper(strings.TrimSpace(name)), strings.TrimSpace(value)
		value = inlineComment.ReplaceAllString(value, "")
		if len(value) > 1 && value[0] == value[len(value)-1] && strings.ContainsAny(value[:1], `"'`) {
			value = value[1 : len(value)-1]
		}
		switch _, again := values[name]; {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[':
			if profiles++; profiles > 1 {
				return fmt.Errorf("line %d begins a second profile; give the node a file with its own alone", i+1)
			}
		case !isPair:
			return fmt.Errorf("line %d is not NAME=VALUE; write %s=… and %s=…, one on a line", i+1, varID, varSecret)
		case again:
			return fmt.Errorf("line %d sets what an earlier one has; keep one of them", i+1)
		default:
			values[name] = value
		}
	}
	return nil
}
