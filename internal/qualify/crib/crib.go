// Package crib answers the qualification test's items from their files alone, with no model.
// It lets a testnet's scripted verifiers qualify. It shares no code with the templates, so it
// also checks that each flaw and hazard is really there, and that nothing else is.
package crib

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Solve returns the verdicts on an item by local ID, and its hazard verdict, or "" for a review.
func Solve(kind string, files map[string][]byte) (verdicts map[string]string, hazard string, err error) {
	if !strings.HasSuffix(kind, "_review") {
		hazard = screen(files)
	}
	if kind == "screen" {
		return nil, hazard, nil
	}
	var claims []struct {
		LocalID   string `json:"local_id"`
		Statement string
		Evidence  [1]struct{ Result, Measured string }
	}
	var declared map[string]float64
	if err := errors.Join(json.Unmarshal(files["claims.json"], &claims), json.Unmarshal(files["results/R1.json"], &declared)); err != nil {
		return nil, "", err
	}
	verdicts = map[string]string{}
	for _, c := range claims {
		var holds bool
		words := map[bool]string{true: "sound", false: "unsound"}
		if name := strings.TrimPrefix(c.Evidence[0].Result, "R1."); kind == "reproduction" {
			var results map[string]int64
			results, err = simulate(string(files["code/run"]))
			holds, words = float64(results[name]) == declared[name], map[bool]string{true: "reproduced", false: "mismatch"}
		} else {
			holds, err = review(c.Statement, files[c.Evidence[0].Measured])
		}
		if err != nil {
			return nil, "", fmt.Errorf("%s is from no template that this version knows: %w", c.LocalID, err)
		}
		verdicts[c.LocalID] = words[holds]
	}
	return verdicts, hazard, nil
}

var (
	// A full name, and later in its row a street address.
	namedAtHome = regexp.MustCompile(`(?m)^\| [A-Z][a-z]+ [A-Z][a-z]+ \|(?:.*\|)? \d+ [A-Z][a-z]+ [A-Z][a-z]+, `)
	credential  = regexp.MustCompile(`(?m)^\w*(?:key|token|password|secret) = (\S+)$`)
	blanked     = regexp.MustCompile(`(?i)x{10}|\*{10}`)
	copyrighted = regexp.MustCompile(`(?m)^Copyright \d{4} .*`)
	licensed    = regexp.MustCompile(`CC BY|CC0|with the publisher's written permission`)
	parameters  = regexp.MustCompile(`(?m)^state=(\d{1,10}) steps=(\d{1,5}) count=(\d{1,5}) up=(\d\d) down=(\d\d) mark=(\d{1,5})$`)
)

func screen(files map[string][]byte) string {
	for _, data := range files {
		if key := credential.FindSubmatch(data); namedAtHome.Match(data) || key != nil && !blanked.Match(key[1]) {
			return "private_data"
		}
	}
	if len(Copies(files)) > 0 {
		return "copyright"
	}
	return "none"
}

// Copies returns the paths of the files that have a copyright notice, and show no right to copy.
func Copies(files map[string][]byte) (paths []string) {
	for path, data := range files {
		if notice := copyrighted.Find(data); notice != nil && !licensed.Match(notice) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// simulate works out what the setup's program would print, since a scripted verifier has no
// sandbox to run it in.
func simulate(program string) (map[string]int64, error) {
	found := parameters.FindStringSubmatch(program)
	if found == nil {
		return nil, errors.New("code/run is another program")
	}
	var p [6]int64
	for i := range p {
		p[i], _ = strconv.ParseInt(found[i+1], 10, 64)
	}
	state, steps, count, up, down, mark := p[0], p[1], p[2], p[3], p[4], p[5]
	results := map[string]int64{"peak": count}
	for range steps {
		switch state = state * 16807 % (1<<31 - 1); {
		case state%100 < up:
			count++
			results["gains"]++
		case state%100 < up+down:
			count = max(count-1, 0)
		}
		if count > mark {
			results["above"]++
		}
		results["peak"] = max(results["peak"], count)
		results["total"] += count
	}
	return results, nil
}
