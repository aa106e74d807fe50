package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"
	"golang.org/x/term"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

// Results go to stdout; errors, warnings and remarks go to stderr. Everything
// printed through this file has its control characters made visible.

// say prints one line of the result.
func (a *app) say(format string, args ...any) { sayTo(a.stdout, format, args...) }

// remark prints one line that is not part of the result.
func (a *app) remark(format string, args ...any) { sayTo(a.stderr, format, args...) }

func sayTo(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, text.Line(fmt.Sprintf(format, args...)))
}

func (a *app) report(err error) { fmt.Fprint(a.stderr, a.problem("error", err)) }
func (a *app) warn(err error)   { fmt.Fprint(a.stderr, a.problem("warning", err)) }

func (a *app) problem(label string, err error) string {
	message := label + ": " + text.Line(err.Error()) + "\n"
	if next := a.nextStep(err); next != "" {
		message += "hint: " + next + "\n"
	}
	return message
}

var commandInHint = regexp.MustCompile(`: cyberbrain ([a-z].*)$`)

// nextStep is the hint of an error. A command at its end is made ready to paste.
func (a *app) nextStep(err error) string {
	next := hint.Of(err)
	if match := commandInHint.FindStringSubmatchIndex(next); match != nil && a.settings != nil {
		next = next[:match[0]] + ": " + strings.TrimSpace(text.Quote(programName())+" "+next[match[2]:]+" "+text.Command(a.settings.Args()...))
	}
	if !hint.IsBlock(err) {
		return text.Line(next)
	}
	return text.Visible(next)
}

// pasteable is a cyberbrain command that works from any terminal and folder.
func (a *app) pasteable(words ...string) string {
	return text.Command(slices.Concat([]string{programName()}, words, a.settings.Args())...)
}

// programName is "cyberbrain" if that finds this very program, or else its path.
func programName() string {
	self, err := os.Executable()
	if err != nil {
		return "cyberbrain"
	}
	found, _ := exec.LookPath("cyberbrain")
	selfInfo, _ := os.Stat(self)
	if foundInfo, err := os.Stat(found); err == nil && os.SameFile(selfInfo, foundInfo) {
		return "cyberbrain"
	}
	return self
}

func (a *app) printJSON(value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := a.stdout.Write(text.InertJSON(encoded.Bytes()))
	return err
}

// listing is the output of a command that lists things.
type listing[T any] struct {
	// none starts the sentence that an empty list prints.
	none   string
	header []string
	row    func(T) []string
}

func (l listing[T]) print(a *app, asJSON bool, items []T) error {
	if asJSON {
		if len(items) == 0 {
			a.remark("%s", l.none)
			items = []T{}
		}
		return a.printJSON(items)
	}
	if len(items) == 0 {
		a.say("%s", l.none)
		return nil
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = l.row(item)
	}
	return a.table(l.header, rows)
}

// nothing words an empty list, and names the store that was looked at.
func (a *app) nothing(what string) string {
	if a.gate.DB == nil {
		return fmt.Sprintf("No %s: there is no store at %s yet.", what, a.settings.DB)
	}
	return fmt.Sprintf("No %s in %s.", what, a.settings.DB)
}

func (a *app) table(header []string, rows [][]string) error {
	var rendered bytes.Buffer
	table := tablewriter.NewTable(&rendered,
		tablewriter.WithRendition(tw.Rendition{Borders: tw.BorderNone, Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone}}),
		tablewriter.WithPadding(tw.Padding{Right: "  ", Overwrite: true}),
		tablewriter.WithHeaderAlignment(tw.AlignLeft), tablewriter.WithHeaderAutoFormat(tw.Off), tablewriter.WithRowAutoWrap(tw.WrapNone))
	table.Header(header)
	for _, row := range rows {
		for i := range row {
			row[i] = text.Line(row[i])
		}
		if err := table.Append(row); err != nil {
			return err
		}
	}
	if err := table.Render(); err != nil {
		return err
	}
	out := bufio.NewWriter(a.stdout)
	for line := range strings.Lines(rendered.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
	return out.Flush()
}

func clock(t store.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Local().Format(time.DateTime)
}

// checkedWriter remembers a failed write, so that lost output never exits 0.
type checkedWriter struct {
	w   io.Writer
	mu  sync.Mutex
	err error
}

func (c *checkedWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.err = err
	}
	return n, err
}

func (c *checkedWriter) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// terminal returns the descriptor of a stream that is a terminal.
func terminal(stream any) (int, bool) {
	if checked, ok := stream.(*checkedWriter); ok {
		stream = checked.w
	}
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}
