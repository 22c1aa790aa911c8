package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	statusInterval = time.Second
	statusTimeout  = 5 * time.Second
)

type statusCommand struct {
	Address metricsURL `arg:"" optional:"" default:"127.0.0.1:9464" help:"The proxy's --metrics-listen (default: ${default})."`
}

// metricsURL is a metrics address as it was given to the proxy, or as the proxy printed it.
type metricsURL struct{ root string }

// onlyAPort matches a port that comes alone, or with a host that means all interfaces.
var onlyAPort = regexp.MustCompile(`^(?::?|(?:http://)?(?:0\.0\.0\.0|\[::\]):)(\d+)(?:/.*)?$`)

func (m *metricsURL) UnmarshalText(text []byte) error {
	given := onlyAPort.ReplaceAllString(string(text), "127.0.0.1:$1")
	if !strings.Contains(given, "://") {
		given = "http://" + given
	}
	u, err := parseSecretURL(given, "http", "https")
	if err == nil {
		m.root = u.Scheme + "://" + u.Host
	}
	return err
}

func (c *statusCommand) Run(ctx context.Context, console console) error {
	latest, err := c.fetch(ctx)
	if err != nil {
		return err
	}
	if file, ok := console.out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		c.watch(ctx, file, latest)
		return nil
	}
	_, err = io.WriteString(console.out, latest.lines())
	return err
}

func (c *statusCommand) fetch(ctx context.Context) (latest snapshot, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Address.root+"/snapshot", nil)
	if err != nil {
		return latest, err
	}
	resp, err := (&http.Client{Timeout: statusTimeout}).Do(req)
	if err != nil {
		return latest, fmt.Errorf("no answer from %s: is a proxy running with that --metrics-listen? %w", c.Address.root, err)
	}
	defer resp.Body.Close()
	if json.NewDecoder(resp.Body).Decode(&latest) != nil || latest.Scopes == nil {
		return latest, fmt.Errorf("%s serves no snapshot (%s): give the --metrics-listen of a pacer proxy", c.Address.root, resp.Status)
	}
	return latest, nil
}

// Control sequences of ECMA-48 and xterm.
const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l" // a screen of its own, with no cursor and no wrapping
	leaveScreen = "\x1b[?7h\x1b[?25h\x1b[?1049l"
	goHome      = "\x1b[H"
	clearLine   = "\x1b[2K"
	clearBelow  = "\x1b[J"
)

// watch redraws the table until ctx ends. It outlasts a proxy that restarts.
func (c *statusCommand) watch(ctx context.Context, terminal *os.File, latest snapshot) {
	_, _ = io.WriteString(terminal, enterScreen) // a terminal that has gone needs no picture
	defer func() { _, _ = io.WriteString(terminal, leaveScreen) }()
	ticker := time.NewTicker(statusInterval)
	defer ticker.Stop()
	var err error
	for {
		width, height, _ := term.GetSize(int(terminal.Fd())) // zeros stand for any size
		title := fmt.Sprintf("pacer at %s, %s. Ctrl-C quits.", c.Address.root, time.Now().Format(time.TimeOnly))
		rows := append([]string{title, ""}, latest.table(width)...)
		if err != nil {
			rows = []string{title, "", "The proxy does not answer. Still trying."}
		}
		_, _ = io.WriteString(terminal, goHome+clearLine+strings.Join(fit(rows, width, height), "\n"+clearLine)+"\n"+clearBelow)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			latest, err = c.fetch(ctx)
		}
	}
}

// fit cuts rows to a screen, and leaves its last line to the cursor.
func fit(rows []string, width, height int) []string {
	if room := height - 2; room > 0 && len(rows) > room+1 {
		rows = append(rows[:room], fmt.Sprintf("and %d more lines: pipe this command to see all", len(rows)-room))
	}
	for i, row := range rows {
		if width > 0 && utf8.RuneCountInString(row) > width {
			rows[i] = fmt.Sprintf("%.*s…", width-1, row)
		}
	}
	return rows
}
