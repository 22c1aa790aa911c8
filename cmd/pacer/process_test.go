package main

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience bounds every wait. It is long because CI machines are slow.
const patience = 30 * time.Second

// TestMain lets the test binary stand in for pacer, so that tests run real processes.
func TestMain(m *testing.M) {
	if os.Getenv("PACER_TEST_AS_MAIN") == "1" {
		main()
		return
	}
	m.Run()
}

// A process is a run of pacer.
type process struct {
	*exec.Cmd
	t   *testing.T
	url string

	mu      sync.Mutex
	printed bytes.Buffer
}

func launch(t *testing.T, args ...string) *process {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	return launchProgram(t, self, args...)
}

func launchProgram(t *testing.T, program string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.CommandContext(t.Context(), program, args...), t: t}
	p.Env = append(os.Environ(), "PACER_TEST_AS_MAIN=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	p.Stdout, p.Stderr = p, p
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		_ = p.Wait() // the end of the test's context has killed it
		require.NotContains(t, p.output(), "panic")
		require.NotContains(t, p.output(), "DATA RACE")
	})
	return p
}

// run returns the output and the exit status of a command that ends by itself.
func run(t *testing.T, args ...string) (string, int) {
	t.Helper()
	p := launch(t, args...)
	status := p.exit()
	return p.output(), status
}

// start runs a command on a free port, and waits until it listens.
func start(t *testing.T, args ...string) *process {
	t.Helper()
	p := launch(t, append(args, "--listen", "127.0.0.1:0")...)
	p.url = p.await(`listening on (\S+)\n`)[1]
	return p
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.Write(b)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.printed.String()
}

// await returns the first match of pattern in the output, once there is one.
func (p *process) await(pattern string) []string {
	p.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(p.output()); match != nil {
			return match
		}
	}
	p.t.Fatalf("no %q in:\n%s", pattern, p.output())
	return nil
}

func (p *process) exit() int {
	p.t.Helper()
	defer time.AfterFunc(patience, func() { _ = p.Process.Kill() }).Stop()
	if err := p.Wait(); err != nil {
		_, exited := errors.AsType[*exec.ExitError](err)
		require.True(p.t, exited, err)
	}
	return p.ProcessState.ExitCode()
}

type answer struct {
	*http.Response
	body string
}

// send makes a request, with header given as names and values in turn.
func send(t *testing.T, method, url, body string, header ...string) answer {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return answer{resp, string(text)}
}

func get(t *testing.T, url string, header ...string) answer {
	t.Helper()
	return send(t, http.MethodGet, url, "", header...)
}

func writeRules(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
