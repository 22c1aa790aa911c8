package proxy

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// bareUpstream is the variable that makes the test binary a bare proxy.
const bareUpstream = "PACER_BENCH_BARE_UPSTREAM"

func TestMain(m *testing.M) {
	if upstream := os.Getenv(bareUpstream); upstream != "" {
		log.Fatal(serveBare(upstream))
	}
	m.Run()
}

// serveBare has every default but two. With only two idle connections kept, it
// would dial for most requests. Without full duplex, it cuts a quick answer to
// an upload short now and then.
func serveBare(upstream string) error {
	target, err := url.Parse(upstream)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: &http.Transport{MaxIdleConnsPerHost: clients},
	}
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 always has it
		proxy.ServeHTTP(w, r)
	}))
}

// A process is a running proxy, and a client with connections to it.
type process struct {
	name, url string
	cmd       *exec.Cmd
	client    *http.Client
}

func buildPacer(b *testing.B) (command string) {
	command = filepath.Join(b.TempDir(), "pacer")
	output, err := exec.CommandContext(b.Context(), "go", "build", "-C", "../..", "-o", command, "./cmd/pacer").CombinedOutput()
	require.NoError(b, err, "%s", output)
	return command
}

func startBare(b *testing.B, upstream string) *process {
	self, err := os.Executable()
	require.NoError(b, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), bareUpstream+"="+upstream)
	return start(b, "bare", cmd)
}

func startProxy(b *testing.B, command, upstream string) *process {
	return start(b, "proxy", exec.Command(command, "proxy", "--listen", "127.0.0.1:0", "--upstream", upstream))
}

func startGateway(b *testing.B, command, upstream string) *process {
	rules := filepath.Join(b.TempDir(), "rules.yaml")
	require.NoError(b, os.WriteFile(rules, []byte("version: 1\nrules: {limit: 1000000/s}\n"), 0o600))
	return start(b, "gateway", exec.Command(command, "gateway", "--listen", "127.0.0.1:0", "--upstream", upstream, "--rules", rules))
}

func start(b *testing.B, name string, cmd *exec.Cmd) *process {
	p := &process{name: name, cmd: cmd, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}}
	output, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	b.Cleanup(func() { p.stop() })
	_, err = fmt.Fscanf(output, "listening on %s", &p.url)
	require.NoError(b, err)
	return p
}

// stop ends the process, if it still runs, and returns the processor time that it used.
func (p *process) stop() time.Duration {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait() // the error is that it was killed
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
}
