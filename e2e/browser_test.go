package e2e

import (
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/internal/testbed"
	"github.com/onerow/onerow/workflows/workflowtest"
)

//go:embed testdata/reader.js
var readerSource string

var screenshots = flag.String("screenshots", "", "a `folder` for pictures of the console's pages")

// browser is headless Chromium, used as a person would: by what the page says, with mouse and keys.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// openBrowser fails the test at its end if a script threw, or broke the content security policy.
func openBrowser(t *testing.T, url string) *browser {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(testbed.Tool(t, "bin", "chromium")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("force-prefers-reduced-motion", true), chromedp.WindowSize(1400, 1000))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocated, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocated)
	var listening sync.WaitGroup
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			// The browser also logs each reply that is an error, which a page is meant to show.
			if err == nil && !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the page logged: %s", message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		listening.Wait()
	})
	b := &browser{t: t, ctx: ctx}
	return b.do(chromedp.Navigate(url))
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) *browser {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
	return b
}

func evaluate[T any](b *browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err)
	return value
}

// await calls a function of testdata/reader.js until it returns something.
func await[T any](b *browser, function, argument string) T {
	b.t.Helper()
	quoted, _ := json.Marshal(argument)
	value, err := chromedp.Run(b.ctx, chromedp.Poll[T](fmt.Sprintf("(%s).%s(%s)", readerSource, function, quoted),
		chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(workflowtest.WaitTimeout)))
	if err != nil {
		require.NoError(b.t, err, "%s %q, on a page that says:\n%s", function, argument, b.text())
	}
	return value
}

func (b *browser) text() string { return evaluate[string](b, "document.body.innerText") }

func (b *browser) sees(texts ...string) *browser {
	b.t.Helper()
	for _, text := range texts {
		await[bool](b, "shows", text)
	}
	return b
}

// lacks looks once, so it follows a wait for what shows in the text's place.
func (b *browser) lacks(text string) *browser {
	b.t.Helper()
	assert.NotContains(b.t, b.text(), text)
	return b
}

// stopsSeeing waits until the text has gone.
func (b *browser) stopsSeeing(text string) *browser {
	b.t.Helper()
	await[bool](b, "hides", text)
	return b
}

func (b *browser) press(key string) *browser {
	b.t.Helper()
	return b.do(chromedp.KeyEvent(key))
}

// choose takes an option of the drop-down list with this label.
func (b *browser) choose(label, option string) *browser {
	b.t.Helper()
	await[bool](b, "choose", label+"\n"+option)
	return b
}

// shot saves the page narrow and wide, in dark and in light, if -screenshots names a folder.
func (b *browser) shot(name string) *browser {
	b.t.Helper()
	if *screenshots == "" {
		return b
	}
	for _, look := range []struct {
		scheme string
		width  int64
	}{{"dark", 420}, {"light", 420}, {"dark", 1400}, {"light", 1400}} {
		b.do(chromedp.EmulateViewport(look.width, 1000))
		evaluate[string](b, `document.documentElement.style.colorScheme = "`+look.scheme+`"`)
		image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", name, look.scheme, look.width)), image, 0o600))
	}
	return b
}

// click waits for each control to be there, enabled and not covered. It aims again at one that has just moved.
func (b *browser) click(names ...string) *browser {
	b.t.Helper()
	for _, name := range names {
		for missed := true; missed; missed = evaluate[bool](b, "Boolean(window.aimedAt)") {
			at := await[[2]float64](b, "aimAt", name)
			b.do(chromedp.MouseClickXY(at[0], at[1]))
		}
	}
	return b
}

func (b *browser) disabled(name string) *browser {
	b.t.Helper()
	await[bool](b, "isDisabled", name)
	return b
}

// enter puts the text in the place of what the field with this label holds.
func (b *browser) enter(label, text string) *browser {
	b.t.Helper()
	await[bool](b, "select", label)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(b.t, err)
	return b
}

// pick types in a picker, and takes its first option with the keyboard.
func (b *browser) pick(label, text string) *browser {
	b.t.Helper()
	await[bool](b.enter(label, text), "offersFirst", text)
	return b.press(kb.Enter)
}

// options returns what the open picker offers.
func (b *browser) options() []string {
	return evaluate[[]string](b, `[...document.querySelectorAll(".popup:not([hidden]) [role=option] > :first-child")].map((name) => name.textContent)`)
}

func (b *browser) value(label string) string {
	b.t.Helper()
	return await[[1]string](b, "valueOf", label)[0]
}
