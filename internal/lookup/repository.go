package lookup

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	minAccountDays = 90
	// maxFile has room for some hundreds of operators.
	maxFile = 64 << 10
)

type account struct {
	ID      int64
	Created time.Time `json:"created_at"`
}

// Repository checks that [FileName], on the default branch of a public GitHub
// repository, has the key's [Line], and that the owner's account is at least 90
// days old. It returns the account as "github:" and its numeric ID, which
// outlasts any change of name.
func (r *Resolver) Repository(ctx context.Context, repository, keyDigest string) (organization string, err error) {
	if !isRepository(repository) {
		return "", notRepository(repository)
	}
	ctx, end, err := r.begin(ctx)
	if err != nil {
		return "", err
	}
	defer end()

	line := Line(keyDigest)
	remedy := fmt.Sprintf("commit a file named %s with the line %q at the root of the default branch", FileName, line)
	var repo struct {
		FullName      string `json:"full_name"`
		Private, Fork bool
		Owner         account
	}
	err = r.github.get(ctx, "/repos/"+repository, &repo)
	organization = fmt.Sprint("github:", repo.Owner.ID)
	switch {
	// The node's token may see private repositories, and must not reveal them.
	case errors.Is(err, errAbsent), err == nil && repo.Private:
		return "", unproven("GitHub shows no public repository %s; create it or make it public, and %s", repository, remedy)
	case err != nil:
		return "", err
	case !isRepository(repo.FullName) || !wire.IsAccount(organization):
		return "", malformed()
	case !strings.EqualFold(repo.FullName, repository):
		return "", unproven("the repository %s was renamed or transferred, and is now %s; give that name", repository, repo.FullName)
	// Otherwise, whoever put a key in a popular repository could claim the
	// account of everyone who forked it.
	case repo.Fork:
		return "", unproven("%s is a fork, so its files may be someone else's; create a repository that is not a fork, and %s", repository, remedy)
	}
	if err := r.checkFile(ctx, repository, line, remedy); err != nil {
		return "", err
	}
	login, _, _ := strings.Cut(repo.FullName, "/")
	if err := r.checkAge(ctx, login, repo.Owner.ID); err != nil {
		return "", err
	}
	return organization, nil
}

func (r *Resolver) checkFile(ctx context.Context, repository, line, remedy string) error {
	refuse := func(found string, args ...any) error {
		return unproven("in %s, %s: %s", repository, remedy, fmt.Sprintf(found, args...))
	}
	var file struct {
		Type, Encoding, Content string
		Size                    int64
	}
	var reply json.RawMessage
	err := r.github.get(ctx, "/repos/"+repository+"/contents/"+FileName, &reply)
	switch {
	case errors.Is(err, errAbsent):
		return refuse("there is no such file")
	case err != nil:
		return err
	case reply[0] == '[':
		return refuse("found a folder of that name")
	case json.Unmarshal(reply, &file) != nil || file.Type == "":
		return malformed()
	case file.Type != "file":
		return refuse("found a %s of that name", wire.Quote(file.Type))
	case file.Size > maxFile:
		return refuse("the file has %d bytes, and may have at most %d", file.Size, maxFile)
	}
	data, err := base64.StdEncoding.DecodeString(file.Content)
	if err != nil || file.Encoding != "base64" {
		return malformed()
	}
	// Windows editors add a byte order mark, and PowerShell's ">" writes UTF-16.
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	var others []string
	for found := range strings.Lines(text) {
		if found = strings.TrimSpace(found); found == line {
			return nil
		} else if found != "" {
			others = append(others, found)
		}
	}
	if others == nil {
		return refuse("the file is empty")
	}
	return refuse("found only %s", show(others))
}

func (r *Resolver) checkAge(ctx context.Context, login string, id int64) error {
	var owner account
	err := r.github.get(ctx, "/users/"+login, &owner)
	switch {
	case errors.Is(err, errAbsent), err == nil && owner.ID != id:
		return unavailable(retryAfter, "the GitHub account %s changed during the look-up", login)
	case err != nil:
		return err
	case owner.Created.IsZero():
		return malformed()
	}
	if ready := owner.Created.UTC().AddDate(0, 0, minAccountDays); r.now().Before(ready) {
		return unproven("the GitHub account %s was created on %s, and must be %d days old; try again from %s, or prove a domain",
			login, owner.Created.UTC().Format(time.DateOnly), minAccountDays, ready.Format(time.RFC3339))
	}
	return nil
}
