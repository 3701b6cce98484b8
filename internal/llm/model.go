package llm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/conf"
)

// The APIs that a [Model] may speak.
const (
	Anthropic = "anthropic"
	OpenAI    = "openai"
	// Compatible is OpenAI's API as other servers speak it. They bound a reply by max_tokens,
	// which OpenAI's own newer models refuse.
	Compatible = "openai-compatible"
)

const (
	defaultMaxOutput = 4096
	defaultTimeout   = 10 * time.Minute
	defaultRetries   = 3
	maxRetries       = 10
	maxContext       = 100_000_000
	maxPrice         = 10_000
)

// A Model is the TOML table that names a model, wherever one is needed.
type Model struct {
	Provider string `toml:"provider"`
	Name     string `toml:"model"`
	// BaseURL has no default, so that text and keys go only where the file says.
	BaseURL string `toml:"base_url"`
	// KeyEnv names the environment variable that holds the key. Without it, none is sent.
	KeyEnv string `toml:"key_env"`
	// The prices are in US dollars for a million tokens. They must be given, if only as 0: a cap
	// over forgotten prices would stop nothing.
	InputPrice  *float64 `toml:"input_price"`
	OutputPrice *float64 `toml:"output_price"`
	// Context is how many tokens a request and its reply may have together.
	Context   int           `toml:"context_tokens"`
	MaxOutput int           `toml:"max_output_tokens"`
	Timeout   conf.Duration `toml:"timeout"` // of one attempt
	Retries   *int          `toml:"retries"`
}

var (
	modelName = regexp.MustCompile(`^[!-~]{1,100}$`)
	envName   = regexp.MustCompile(`^[A-Z_][A-Z0-9_]{0,63}$`)
)

// Check names everything that is wrong with the table, which its errors call table. It does not
// look for the key, and never repeats a value that could be one.
func (m Model) Check(table string) error {
	var problems []error
	need := func(ok bool, key, remedy string) {
		if !ok {
			problems = append(problems, fmt.Errorf("%s.%s %s", table, key, remedy))
		}
	}
	need(m.Provider == Anthropic || m.Provider == OpenAI || m.Provider == Compatible, "provider",
		fmt.Sprintf("must be %q, %q or %q", Anthropic, OpenAI, Compatible))
	need(modelName.MatchString(m.Name), "model", "must be the model's ID at its provider: 1 to 100 characters, with no spaces")
	need(m.KeyEnv == "" || envName.MatchString(m.KeyEnv), "key_env", `must be the name of an environment variable, such as "MODEL_API_KEY", and never the key itself`)
	base, err := url.Parse(m.BaseURL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" || base.User != nil || base.RawQuery != "" || base.Fragment != "" {
		need(false, "base_url", `must be the API's address with no password or query, such as "https://api.anthropic.com", "https://api.openai.com/v1" or "http://127.0.0.1:8080/v1"`)
	} else {
		need(m.KeyEnv == "" || base.Scheme == "https" || Nearby(base.Hostname()), "base_url", "would send the key unencrypted; use https, or a loopback or private IP address")
	}
	const price = "must be the US dollars that a million tokens cost, from 0 to 10000; write 0 for a model that is free"
	need(m.InputPrice != nil && *m.InputPrice >= 0 && *m.InputPrice <= maxPrice, "input_price", price)
	need(m.OutputPrice != nil && *m.OutputPrice >= 0 && *m.OutputPrice <= maxPrice, "output_price", price)
	need(m.MaxOutput >= 0, "max_output_tokens", "must be positive")
	need(m.Context > m.maxOutput() && m.Context <= maxContext, "context_tokens",
		fmt.Sprintf("must be the size of the model's context: more than max_output_tokens (%d), and at most %d", m.maxOutput(), maxContext))
	need(m.Timeout.Duration >= 0 && m.Timeout.Duration <= time.Hour, "timeout", "must be an hour at most")
	need(m.retries() >= 0 && m.retries() <= maxRetries, "retries", fmt.Sprintf("must be from 0 to %d", maxRetries))
	return errors.Join(problems...)
}

// Nearby reports whether a secret may go to a host unencrypted.
func Nearby(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && (address.IsLoopback() || address.IsPrivate())
}

func (m Model) key() (string, error) {
	if m.KeyEnv == "" {
		return "", nil
	}
	key := strings.TrimSpace(os.Getenv(m.KeyEnv))
	switch {
	case key == "":
		return "", fmt.Errorf("the environment variable %s is not set; put the key for %s in it", m.KeyEnv, m.Name)
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", fmt.Errorf("the environment variable %s holds a space or a character that no key has; set it to the key alone", m.KeyEnv)
	}
	return key, nil
}

func (m Model) maxOutput() int         { return cmp.Or(m.MaxOutput, defaultMaxOutput) }
func (m Model) timeout() time.Duration { return cmp.Or(m.Timeout.Duration, defaultTimeout) }

func (m Model) retries() int {
	if m.Retries == nil {
		return defaultRetries
	}
	return *m.Retries
}

// cost rounds up. Dollars for a million tokens are millionths of a dollar for one.
func (m Model) cost(u Usage) USD {
	return USD(math.Ceil(float64(u.Input)**m.InputPrice + float64(u.Output)**m.OutputPrice))
}
