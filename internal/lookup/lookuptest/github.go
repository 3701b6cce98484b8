package lookuptest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	proofFile   = ".sciencejournal"
	hourlyLimit = 5000
	base64Line  = 60 // GitHub wraps a file's content
)

// A GitHubServer answers the routes for repositories, files and accounts in
// GitHub's formats. It is safe for concurrent use.
type GitHubServer struct {
	URL string

	mu           sync.Mutex
	repositories map[string]*repository // by every name that each has had, in lower case
	accounts     map[string]account     // by login, in lower case
	lastID       int64
	requests     int
	signIn       signIn
	reset        time.Time // zero while requests remain
}

type repository struct {
	id             int64
	fullName, file string
	private, fork  bool
}

type account struct {
	login   string
	id      int64
	created time.Time
}

type object = map[string]any

// GitHub starts a server that has no repositories, and stops it when the test
// ends.
func GitHub(t testing.TB) *GitHubServer {
	s := &GitHubServer{repositories: map[string]*repository{}, accounts: map[string]account{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/", notFound)
	mux.HandleFunc("GET /users/{login}", s.serveAccount)
	for _, route := range []string{"GET /repos/{owner}/{name}", "GET /repositories/{id}"} {
		mux.HandleFunc(route, s.serveRepository)
		mux.HandleFunc(route+"/contents/{path...}", s.serveRepository)
	}
	s.signIn.route(mux)
	server := httptest.NewServer(s.limit(mux))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// SetRepository creates or replaces a public repository, and its owner's
// account, which was created at the given time. file is the text of
// .sciencejournal; "" means that there is no such file.
func (s *GitHubServer) SetRepository(fullName string, ownerID int64, created time.Time, file string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	login, _, _ := strings.Cut(fullName, "/")
	s.lastID++
	s.accounts[strings.ToLower(login)] = account{login, ownerID, created}
	s.repositories[strings.ToLower(fullName)] = &repository{id: s.lastID, fullName: fullName, file: file}
}

// Move renames a repository, or transfers it to another account that has been
// set. The old name redirects.
func (s *GitHubServer) Move(fullName, to string) {
	s.change(fullName, func(r *repository) { r.fullName, s.repositories[strings.ToLower(to)] = to, r })
}

// MakePrivate hides a repository from requests that carry no token.
func (s *GitHubServer) MakePrivate(fullName string) {
	s.change(fullName, func(r *repository) { r.private = true })
}

// MakeFork marks a repository as a fork.
func (s *GitHubServer) MakeFork(fullName string) {
	s.change(fullName, func(r *repository) { r.fork = true })
}

func (s *GitHubServer) change(fullName string, change func(*repository)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.repositories[strings.ToLower(fullName)])
}

// ExhaustRateLimit refuses every request, saying that the limit resets after
// the given time, until that has passed or [GitHubServer.ResetRateLimit].
func (s *GitHubServer) ExhaustRateLimit(resetAfter time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reset = time.Now().Add(resetAfter)
}

// ResetRateLimit answers requests again, for a test that moves its own clock.
func (s *GitHubServer) ResetRateLimit() { s.ExhaustRateLimit(0) }

// Requests returns how many requests have arrived.
func (s *GitHubServer) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// limit holds the lock for the handlers behind it.
func (s *GitHubServer) limit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests++
		now := time.Now()
		remaining, reset := max(hourlyLimit-s.requests, 1), now.Add(time.Hour)
		if now.Before(s.reset) {
			remaining, reset = 0, s.reset
		}
		w.Header().Set("X-RateLimit-Limit", strconv.Itoa(hourlyLimit))
		w.Header().Set("X-RateLimit-Remaining", strconv.Itoa(remaining))
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(reset.Unix(), 10))
		w.Header().Set("X-RateLimit-Resource", "core")
		if remaining == 0 {
			reply(w, http.StatusForbidden, object{"message": "API rate limit exceeded for 127.0.0.1."})
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *GitHubServer) serveAccount(w http.ResponseWriter, r *http.Request) {
	a, ok := s.accounts[strings.ToLower(r.PathValue("login"))]
	if !ok {
		notFound(w, r)
		return
	}
	reply(w, http.StatusOK, object{"login": a.login, "id": a.id, "type": "User", "created_at": a.created.UTC().Format(time.RFC3339)})
}

func (s *GitHubServer) serveRepository(w http.ResponseWriter, r *http.Request) {
	id, asked, path := r.PathValue("id"), r.PathValue("owner")+"/"+r.PathValue("name"), r.PathValue("path")
	repo := s.repositories[strings.ToLower(asked)]
	for _, other := range s.repositories {
		if strconv.FormatInt(other.id, 10) == id {
			repo = other
		}
	}
	switch {
	case repo == nil, repo.private && r.Header.Get("Authorization") == "":
		notFound(w, r)
	case id == "" && !strings.EqualFold(asked, repo.fullName):
		to := fmt.Sprint("http://", r.Host, "/repositories/", repo.id, strings.TrimPrefix(r.URL.Path, "/repos/"+asked))
		w.Header().Set("Location", to)
		reply(w, http.StatusMovedPermanently, object{"message": "Moved Permanently", "url": to})
	case path == "":
		login, name, _ := strings.Cut(repo.fullName, "/")
		reply(w, http.StatusOK, object{
			"id": repo.id, "name": name, "full_name": repo.fullName, "private": repo.private, "fork": repo.fork, "default_branch": "main",
			"owner": object{"login": login, "id": s.accounts[strings.ToLower(login)].id, "type": "User"},
		})
	case path != proofFile || repo.file == "":
		notFound(w, r)
	default:
		var content []byte
		for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, []byte(repo.file)), base64Line) {
			content = append(append(content, line...), '\n')
		}
		reply(w, http.StatusOK, object{"type": "file", "name": path, "path": path, "size": len(repo.file), "encoding": "base64", "content": string(content)})
	}
}

func notFound(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusNotFound, object{"message": "Not Found", "documentation_url": "https://docs.github.com/rest", "status": "404"})
}

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
