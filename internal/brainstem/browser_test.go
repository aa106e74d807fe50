package brainstem

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/go-rod/rod/lib/utils"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cyberbrain/internal/gate/gatetest"
)

// tab is the page in a real browser. Any error in its console fails the test.
type tab struct {
	*rod.Page
	t         *testing.T
	downloads string
}

// browse opens the page, with the approver key if asked.
func (f *fixture) browse(approver bool) *tab {
	chromium, err := exec.LookPath("chromium")
	require.NoError(f.t, err)
	profile, err := os.MkdirTemp("", "chromium")
	require.NoError(f.t, err)
	l := launcher.New().Bin(chromium).Leakless(false).UserDataDir(profile).NoSandbox(os.Geteuid() == 0).
		Set("disable-component-update").Set("disable-gpu").Set("disable-quic").Set("no-proxy-server").Set("autoplay-policy", "no-user-gesture-required").
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1")
	control, err := l.Launch()
	require.NoError(f.t, err)
	browser := rod.New().ControlURL(control).NoDefaultDevice().WithPanic(func(failure any) { f.t.Fatalf("%v\n%s", failure, debug.Stack()) }).MustConnect()
	p := &tab{browser.MustPage().Timeout(90 * time.Second), f.t, f.t.TempDir()}
	require.NoError(f.t, proto.BrowserSetDownloadBehavior{Behavior: "allow", DownloadPath: p.downloads}.Call(browser))

	var mu sync.Mutex
	var problems []string
	note := func(isError bool, text string) {
		mu.Lock()
		defer mu.Unlock()
		if isError {
			problems = append(problems, text)
		}
	}
	go p.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { note(true, e.ExceptionDetails.Exception.Description) },
		func(e *proto.RuntimeConsoleAPICalled) { note(e.Type == "error", fmt.Sprint(e.Args)) },
		func(e *proto.LogEntryAdded) { note(e.Entry.Level == "error", e.Entry.Text+" "+e.Entry.URL) },
	)()
	f.t.Cleanup(func() {
		_ = browser.Close()
		l.Cleanup()
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(f.t, problems, "console errors")
	})
	address := f.url
	if approver {
		address += "/#approver=" + f.server.ApproverKey
	}
	p.MustSetViewport(1100, 760, 1, false).MustNavigate(address)
	p.find("textarea", "")
	return p
}

// find waits for a shown element with this text in it.
func (p *tab) find(selector, text string) *rod.Element {
	p.t.Helper()
	found, err := p.Timeout(gatetest.Patience).Sleeper(func() utils.Sleeper { return utils.BackoffSleeper(20*time.Millisecond, 100*time.Millisecond, nil) }).
		ElementByJS(rod.Eval(`(selector, text) => [...(document.querySelector("dialog[open]") ?? document).querySelectorAll(selector)]
			.find((node) => node.checkVisibility() && !node.disabled && node.textContent.includes(text)) ?? null`, selector, text))
	if err != nil {
		p.t.Fatalf("no %s with %q in:\n%.3000s", selector, text, p.MustElement("body").MustText())
	}
	return found.CancelTimeout()
}

func (p *tab) see(text string) {
	p.t.Helper()
	p.find("p, pre, h2, h3, dd, span, code, article, small, summary, #toasts div", text)
}

func (p *tab) click(text string) {
	p.t.Helper()
	p.clickOn("button, a, summary", text)
}

// clickOn tries again if the page replaces the element under it.
func (p *tab) clickOn(selector, text string) {
	p.t.Helper()
	var err error
	for range 10 {
		if err = p.find(selector, text).Timeout(2*time.Second).Click(proto.InputMouseButtonLeft, 1); err == nil {
			return
		}
	}
	p.t.Fatalf("cannot click %s %q: %v", selector, text, err)
}

// say types a message and presses Enter.
func (p *tab) say(message string) {
	p.find(".entry textarea", "").MustInput(message).MustType(input.Enter)
}

func (p *tab) downloaded(name string) string {
	require.Eventually(p.t, func() bool { _, err := os.Stat(p.downloads + "/" + name); return err == nil }, gatetest.Patience, 20*time.Millisecond)
	return p.downloads + "/" + name
}

// pick gives a file to the shown view's file input.
func (p *tab) pick(path string) {
	p.MustElement("section:not([hidden]) input[type=file]").MustSetFiles(path)
}
