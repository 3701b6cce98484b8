package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// buildTimeout bounds a build or a pull.
const buildTimeout = 60 * time.Minute

// ErrNoImage means that a bundle does not say what to run it in.
var ErrNoImage = errors.New("env/ has no Dockerfile, Containerfile, requirements.txt or environment.yml, and there is no default image: name one with --image")

// A recipe says how to build an image from a file of a bundle.
type recipe struct {
	source string
	text   string   // the Containerfile, unless source is one
	inputs []string // the folders that the build sees
}

var wholeBundle = []string{"code", "env", "data", "proofs"}

// recipes are in order of precedence.
var recipes = []recipe{
	{"env/Dockerfile", "", wholeBundle},
	{"env/Containerfile", "", wholeBundle},
	{"env/requirements.txt", `FROM python:3.12-slim
COPY env/ /opt/sj-env/
RUN cd /opt/sj-env && pip install --no-cache-dir -r requirements.txt
`, []string{"env"}},
	condaRecipe("environment.yml"),
	condaRecipe("environment.yaml"),
}

func condaRecipe(file string) recipe {
	return recipe{"env/" + file, `FROM mambaorg/micromamba:2
COPY --chown=$MAMBA_USER:$MAMBA_USER env/ /tmp/sj-env/
RUN micromamba install --yes --name base --file /tmp/sj-env/` + file + ` && micromamba clean --all --yes
`, []string{"env"}}
}

func recipeFor(workspace string) (recipe, error) {
	files, _, err := List(workspace, "env")
	if err != nil {
		return recipe{}, err
	}
	for _, r := range recipes {
		if _, ok := files[r.source]; ok {
			return r, nil
		}
	}
	return recipe{}, ErrNoImage
}

var (
	anyLine = regexp.MustCompile(`(?m)^[\s\x{FEFF}]*[^#\s\x{FEFF}]`)
	runLine = regexp.MustCompile(`(?mi)^\s*RUN\s`)
)

// Installs reports whether a workspace's env/ asks for more than a base image, so that a
// run with the host's own programs may lack it, or have other versions.
func Installs(workspace string) bool {
	r, err := recipeFor(workspace)
	if err != nil {
		return false
	}
	text, err := ReadFile(workspace, r.source, 1<<20)
	return err != nil || runLine.Match(text) || r.text != "" && anyLine.Match(text)
}

func (c *containers) prepare(ctx context.Context, workspace, override string, log io.Writer) (*Image, error) {
	if override != "" {
		return c.fetch(ctx, override, log)
	}
	r, err := recipeFor(workspace)
	if err != nil {
		return nil, err
	}
	return c.build(ctx, workspace, r, log)
}

// Build returns the image for a Containerfile of the caller's own, which can copy
// in no files. It is cached by its text.
func (e *Engine) Build(ctx context.Context, source, containerfile string, log io.Writer) (*Image, error) {
	c, ok := e.driver.(*containers)
	if !ok {
		return nil, fmt.Errorf("%s cannot build images: use Podman or Docker", e.Name)
	}
	return c.build(ctx, "", recipe{source: source, text: containerfile}, orDiscard(log))
}

func (c *containers) fetch(ctx context.Context, name string, log io.Writer) (*Image, error) {
	if err := checkImageName(name); err != nil {
		return nil, err
	}
	if image, err := c.describe(ctx, name, "override"); !errors.Is(err, errAbsent) {
		return image, err
	}
	if err := c.slowly(ctx, log, "pull", "--", name); err != nil {
		return nil, fmt.Errorf("the image %s is not here, and pulling it failed: %w", name, err)
	}
	return c.describe(ctx, name, "override")
}

func (c *containers) build(ctx context.Context, workspace string, r recipe, log io.Writer) (*Image, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q\n", r.source, r.text)
	if err := r.eachInput(workspace, func(name string, size int64, content io.Reader) error {
		fmt.Fprintf(sum, "%q %d\n", name, size)
		_, err := io.Copy(sum, content)
		return err
	}); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("localhost/sjnode-env:%x", sum.Sum(nil))
	if image, err := c.describe(ctx, name, r.source); !errors.Is(err, errAbsent) {
		return image, err
	}

	// The build sees a copy of just what was hashed, so a cached image cannot hold more.
	dir, err := os.MkdirTemp("", "sjnode-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	inputs, file := filepath.Join(dir, "context"), filepath.Join(dir, "Containerfile")
	if err := r.copyInputs(workspace, inputs); err != nil {
		return nil, err
	}
	if r.text == "" {
		file = filepath.Join(inputs, r.source)
	} else if err := os.WriteFile(file, []byte(r.text), 0o644); err != nil {
		return nil, err
	}
	if err := c.slowly(ctx, log, c.buildArguments(name, file, inputs)...); err != nil {
		return nil, fmt.Errorf("building the image from %s failed: %w", r.source, err)
	}
	return c.describe(ctx, name, r.source)
}

// testingOnlyBuildFlags keep the tests' builds off the network.
var testingOnlyBuildFlags []string

func (c *containers) buildArguments(name, file, inputs string) []string {
	args := []string{"build", "--tag=" + name, "--file=" + file, "--force-rm"}
	if c.name == Podman {
		// Docker's format, since the OCI one drops SHELL, on which micromamba's image relies.
		args = append(append(args, "--format=docker"), c.ulimits(0)...)
		if limits, _ := c.engine.fill(Limits{}); c.cgroups.memory {
			args = append(args, fmt.Sprintf("--memory=%d", limits.Memory))
		}
	}
	return slices.Concat(args, testingOnlyBuildFlags, []string{"--", inputs})
}

// eachInput visits the files that a build sees, in order.
func (r recipe) eachInput(workspace string, visit func(name string, size int64, content io.Reader) error) error {
	for _, dir := range r.inputs {
		files, refused, err := List(workspace, dir)
		if err != nil {
			return err
		}
		if len(refused) > 0 {
			return fmt.Errorf("%q: %w; build from a fresh workspace", refused[0], ErrNotRegular)
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			f, size, err := Open(workspace, name)
			if err != nil {
				return err
			}
			if err := errors.Join(visit(name, size, f), f.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r recipe) copyInputs(workspace, to string) error {
	if err := os.Mkdir(to, 0o755); err != nil {
		return err
	}
	return r.eachInput(workspace, func(name string, _ int64, content io.Reader) error {
		name = filepath.Join(to, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		f, err := os.Create(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Chmod(0o644), f.Close())
	})
}

// slowly runs a build or a pull.
func (c *containers) slowly(ctx context.Context, log io.Writer, args ...string) error {
	limited, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	said := NewLog(256)
	cmd := c.command(limited, io.MultiWriter(log, said), args...)
	// Asked first, the engine stops the step that is running. WaitDelay then kills it.
	if kill := cmd.Cancel; c.uid >= 0 {
		cmd.Cancel = func() error {
			if cmd.Process.Signal(os.Interrupt) != nil {
				return kill()
			}
			return nil
		}
	}
	switch err := cmd.Run(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case limited.Err() != nil:
		return fmt.Errorf("it took more than %v", buildTimeout)
	default:
		return fmt.Errorf("%w: %s", err, said.line())
	}
}

var (
	errAbsent = errors.New("the engine does not have the image")
	homeLine  = regexp.MustCompile(`(?m)^sjnode-home=(/[\w./-]{1,200})$`)
)

func (c *containers) describe(ctx context.Context, name, source string) (*Image, error) {
	text, err := c.ask(ctx, "image", "inspect", "--", name)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errAbsent, err)
	}
	var described []struct {
		ID     string
		Config struct {
			User    string
			Volumes map[string]any
		}
	}
	if json.Unmarshal([]byte(text), &described) != nil || len(described) != 1 {
		return nil, fmt.Errorf("what %s says of the image %s cannot be read: %.100q", c.name, name, text)
	}
	config := described[0].Config
	image := &Image{Name: name, Source: source, ID: described[0].ID}
	if c.name == Docker && len(config.Volumes) > 0 {
		image.Notes = []string{"The image declares volumes, which Docker makes writable. The limit on disk does not count them."}
	}
	if user, _, _ := strings.Cut(config.User, ":"); user == "" || user == "root" || user == "0" {
		return image, nil
	}
	// Only the image knows its user's home.
	empty, err := os.MkdirTemp("", "sjnode-home-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = Remove(empty) }()
	if err := os.Chmod(empty, 0o755); err != nil {
		return nil, err
	}
	log := NewLog(4 << 10)
	const script = `echo; echo "sjnode-home=$HOME"`
	if _, err := c.engine.Run(ctx, Run{Image: image, Workspace: empty, Command: script, Limits: Limits{Time: time.Minute}, Log: log, asImageUser: true}); err != nil {
		return nil, err
	}
	if match := homeLine.FindSubmatch(log.Bytes()); match != nil && string(match[1]) != "/work" {
		image.Home = string(match[1])
	}
	return image, nil
}
