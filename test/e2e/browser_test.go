//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/chromedp/chromedp"

	"rouse.dev/rouse/internal/testenv"
)

// screenshotsVariable, if set, names a folder for a picture of each page that the tests see.
const screenshotsVariable = "ROUSE_E2E_SCREENSHOTS"

// A browser is a tab of Chromium, which is used with the mouse and the keys. An exception, or anything that the
// pages' policy has blocked, fails the test.
type browser struct {
	*user
	ctx context.Context
}

func (u *user) openBrowser(url string) *browser {
	u.t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Tool(u.t, "chromium")), chromedp.DisableGPU,
		chromedp.NoSandbox, // these tests are root, as whom it would not start otherwise
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("hide-scrollbars", true))
	process, endProcess := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(process)
	b := &browser{u, ctx}
	var listening sync.WaitGroup
	u.t.Cleanup(func() {
		closeTab()
		endProcess()
		listening.Wait()
	})
	b.do(chromedp.EmulateViewport(1280, 800))
	console := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range console {
			if err == nil && (message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy") || strings.Contains(message.Text, "TypeError: Cannot")) {
				u.t.Errorf("the page has logged %s at %s:%d", message.Text, message.URL, message.Line+1)
			}
		}
	})
	b.do(chromedp.Navigate(url))
	return b
}

// dashboard runs `rouse dashboard` until the test ends, and returns what that gives a browser to open.
func (u *user) dashboard() string {
	u.t.Helper()
	dir := u.t.TempDir()
	cmd := u.command("rouse", "dashboard")
	cmd.Env = append(cmd.Env, "BROWSER=true", "TMPDIR="+dir)
	process := testenv.Start(u.t, cmd)
	var pages []string
	u.until("it has a page for the browser", func() bool {
		if process.Exited() {
			u.t.Fatalf("it has ended: %s", process.Output())
		}
		pages, _ = filepath.Glob(dir + "/*.html")
		page, _ := os.ReadFile(strings.Join(pages, ""))
		return len(page) > 0
	})
	return "file://" + pages[0]
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

// evaluate puts the arguments into the script as JSON.
func evaluate[T any](b *browser, script string, args ...any) (T, error) {
	for i, arg := range args {
		text, _ := json.Marshal(arg)
		args[i] = string(text)
	}
	return chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
}

// holds waits until a script gives true.
func (b *browser) holds(script string, args ...any) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		if done, err := evaluate[bool](b, script, append([]any{}, args...)...); !done {
			text, _ := evaluate[string](b, "document.body.innerText")
			return fmt.Errorf("%s is not true of %v (%v), on the page\n%s", script, args, err, text) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

// sees waits until the page shows all the texts at once. Any white space counts as one space.
func (b *browser) sees(texts ...string) {
	b.t.Helper()
	b.holds(`%s.every((text) => document.body.innerText.replace(/\s+/g, ' ').includes(text))`, texts)
}

func (b *browser) seesNo(text string) {
	b.t.Helper()
	b.holds(`!document.body.innerText.includes(%s)`, text)
}

// click takes the label or the text of a control, in any letter case.
func (b *browser) click(label string) {
	b.t.Helper()
	const find = `[...(document.querySelector('dialog') ?? document).querySelectorAll('a, button:enabled, input')]
		.find((e) => (e.ariaLabel ?? e.firstChild?.textContent ?? e.id).toLowerCase() === %s.toLowerCase())`
	b.holds(find+` !== undefined`, label)
	at, err := evaluate[[]float64](b, `((e) => (e.scrollIntoView({block: 'nearest'}), [e.getBoundingClientRect().x + 8, e.getBoundingClientRect().y + 8]))(`+find+`)`, label)
	b.must(err)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// fill replaces what a field has.
func (b *browser) fill(label, text string) {
	b.t.Helper()
	b.click(label)
	b.do(chromedp.KeyEvent("a", chromedp.KeyModifiers(chromedp.ModifierCtrl)), chromedp.KeyEvent(text))
}

func (b *browser) visit(page string) {
	b.t.Helper()
	_, err := evaluate[string](b, `location.hash = %s`, "#/"+page)
	b.must(err)
}

// shows is sees, and then keeps a picture if they are wanted.
func (b *browser) shows(name string, texts ...string) {
	b.t.Helper()
	b.sees(texts...)
	b.holds(`document.documentElement.scrollWidth <= innerWidth`)
	if dir := os.Getenv(screenshotsVariable); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.must(err)
		b.must(os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644))
	}
}
