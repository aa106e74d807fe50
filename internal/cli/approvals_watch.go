package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
)

const (
	watchInterval = 100 * time.Millisecond
	// deafFor is how long keys are ignored after a request appears, so that one
	// meant for the last request cannot approve this one.
	deafFor = 400 * time.Millisecond
)

var errQuit = errors.New("quit")

// watcher is the second terminal as a live prompt.
type watcher struct {
	*app
	screen  int
	keys    chan byte
	skipped map[string]bool
}

func newWatch(a *app) *cobra.Command {
	return a.command(&cobra.Command{
		Use:   "watch",
		Short: "Show each request as it arrives, and decide it with one key",
		Long: `Show each request as it arrives, and decide it with one key.

A request longer than the screen comes a page at a time, and can be approved only
once all of it has been shown.`,
		Example: "  cyberbrain approvals watch",
	}, func([]string) error {
		keyboard, typed := terminal(a.stdin)
		screen, shown := terminal(a.stdout)
		if !typed || !shown {
			return hint.With(errors.New("approvals watch needs a terminal"), "in a script, use: cyberbrain approvals pending --json")
		}
		if err := a.open(); err != nil {
			return err
		}
		ctx, stop := a.interruptible()
		defer stop()
		state, err := term.MakeRaw(keyboard)
		if err != nil {
			return err
		}
		stdout, stderr := a.stdout, a.stderr
		a.stdout, a.stderr = rawLines{stdout}, rawLines{stderr}
		defer func() {
			a.stdout, a.stderr = stdout, stderr
			_ = term.Restore(keyboard, state)
		}()
		w := &watcher{a, screen, make(chan byte), map[string]bool{}}
		go w.readKeys()
		if err = w.watch(ctx); errors.Is(err, errQuit) {
			return nil
		}
		return err
	})
}

// rawLines ends lines as a terminal in raw mode needs them.
type rawLines struct{ w io.Writer }

func (r rawLines) Write(p []byte) (int, error) {
	_, err := io.WriteString(r.w, strings.ReplaceAll(string(p), "\n", "\r\n"))
	return len(p), err
}

// readKeys passes on single key presses only: a paste or an arrow key is no decision.
func (w *watcher) readKeys() {
	defer close(w.keys)
	for typed := make([]byte, 4096); ; {
		n, err := w.stdin.Read(typed)
		if err != nil {
			return
		}
		if n == 1 || n == 2 && (typed[1] == '\r' || typed[1] == '\n') {
			w.keys <- typed[0]
		}
	}
}

// key returns the next key, or 0 after a short while without one.
func (w *watcher) key(ctx context.Context) (byte, error) {
	const ctrlC, ctrlD = 3, 4
	select {
	case <-ctx.Done():
		return 0, exitCode(exitInterrupted)
	case <-time.After(watchInterval):
		return 0, nil
	case key, open := <-w.keys:
		if key == ctrlC {
			return 0, exitCode(exitInterrupted)
		} else if !open || key == 'q' || key == ctrlD {
			return 0, errQuit
		}
		return key, nil
	}
}

func (w *watcher) watch(ctx context.Context) error {
	w.say("Watching %s for requests. Press q to quit.", w.settings.DB)
	for {
		if w.gate.DB == nil {
			if err := w.openIfPresent(); err != nil {
				return err
			}
		}
		waiting, err := fromStore(w.app, approvals.Waiting)
		if err != nil {
			return err
		}
		if waiting = slices.DeleteFunc(waiting, func(r approvals.Record) bool { return w.skipped[r.ID] }); len(waiting) > 0 {
			err = w.present(ctx, waiting[0], len(waiting)-1)
		} else {
			_, err = w.key(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// rows is the request as the screen's rows, wrapped by us so that we can count them.
func (w *watcher) rows(r approvals.Record) (rows []string, page int, err error) {
	request, err := r.Request(w.gate.DB)
	if err != nil {
		return nil, 0, err
	}
	width, height, _ := term.GetSize(w.screen)
	width, height = max(cmp.Or(width, 80), 20), max(cmp.Or(height, 24), 5)
	var whole strings.Builder
	printRequest(&whole, r, request)
	for line := range strings.Lines(strings.ReplaceAll(whole.String(), "\t", "    ")) {
		start, used := 0, 0
		const indent = "      | "
		prefix := ""
		line = strings.TrimSuffix(line, "\n")
		for i, char := range line {
			cells := max(1, twwidth.Width(string(char)))
			if used += cells; used > width {
				rows, start, prefix, used = append(rows, prefix+line[start:i]), i, indent, len(indent)+cells
			}
		}
		rows = append(rows, prefix+line[start:])
	}
	return append([]string{strings.Repeat("─", width)}, rows...), height - 2, nil
}

// present shows one request until it is decided, here or elsewhere, or skipped.
func (w *watcher) present(ctx context.Context, r approvals.Record, others int) error {
	w.skipped[r.ID] = true
	rows, page, err := w.rows(r)
	if err != nil {
		w.report(err)
		return nil
	}
	for {
		shown := min(page, len(rows))
		fmt.Fprintln(w.stdout, strings.Join(rows[:shown], "\n"))
		rows = rows[shown:]
		prompt, choices := fmt.Sprintf("%d more row(s): [space] read on", len(rows)), " ns"
		if len(rows) == 0 {
			if prompt, choices = "[y] approve  [h] for 1h", "yhns"; r.HasRest() {
				prompt, choices = prompt+"  [r] and the rest", choices+"r"
			}
		}
		if prompt += "  [n] deny  [s] skip  [q] quit"; others > 0 {
			prompt += fmt.Sprintf("  (+%d)", others)
		}
		// A prompt that wrapped could not be erased.
		if width, _, _ := term.GetSize(w.screen); width > 0 && len(prompt) >= width {
			prompt = "[" + strings.Replace(strings.Join(strings.Split(choices+"q", ""), "/"), " ", "space", 1) + "]"
		}
		fmt.Fprint(w.stdout, prompt)
		key, err := w.choose(ctx, r.ID, choices)
		fmt.Fprint(w.stdout, "\r\x1b[K")
		if key != ' ' {
			w.act(r, key)
			return err
		}
	}
}

// choose waits for one of the keys. It returns 0 if the request stops waiting.
func (w *watcher) choose(ctx context.Context, id, choices string) (byte, error) {
	for shown := time.Now(); ; {
		key, err := w.key(ctx)
		if err != nil {
			return 0, err
		}
		if key != 0 && strings.IndexByte(choices, key) >= 0 && (key == ' ' || time.Since(shown) > deafFor) {
			return key, nil
		}
		r, err := approvals.Get(w.gate.DB, id)
		if err != nil {
			return 0, err
		}
		if gone := r.Decidable(w.gate.DB); gone != nil {
			fmt.Fprint(w.stdout, "\r\x1b[K")
			w.say("%v", gone)
			return 0, nil
		}
	}
}

func (w *watcher) act(r approvals.Record, key byte) {
	switch key {
	case 0:
	case 's':
		w.say("Skipped %s; it still waits.", store.ShortID(r.ID))
	default:
		o := decideOptions{Decision: approvals.Decision{Approve: key != 'n', Rest: key == 'r', By: approvals.Person("watch")}}
		if key == 'h' {
			o.For = time.Hour
		}
		if err := o.decide(w.app, r.ID); err != nil {
			w.report(err)
		}
	}
}
