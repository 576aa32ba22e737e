//go:build linux && !cluster

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/testenv"
)

const checkout = "../.."

// A manualPage is a Markdown file, taken apart.
type manualPage struct {
	prose    string
	examples []example
}

// An example is a fenced block.
type example struct {
	page, language, text string
	line                 int
}

func (e example) String() string {
	return fmt.Sprint(strings.ReplaceAll(strings.TrimPrefix(e.page, "docs/"), "/", "-"), ":", e.line)
}

var fenceLine = regexp.MustCompile("^( *)(?:```|~~~)(.*)\n?$")

// readManual returns the pages by their paths in the checkout.
func readManual(t *testing.T) map[string]manualPage {
	pages := map[string]manualPage{"README.md": readPage(t, "README.md")}
	testenv.Must(t, fs.WalkDir(os.DirFS(checkout), "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			pages[name] = readPage(t, name)
		}
		return err
	}))
	return pages
}

func readPage(t *testing.T, name string) (page manualPage) {
	text, err := os.ReadFile(path.Join(checkout, name))
	testenv.Must(t, err)
	var open *example
	var indent string
	for i, line := range slices.Collect(strings.Lines(string(text))) {
		switch fence := fenceLine.FindStringSubmatch(line); {
		case fence != nil && open == nil:
			open, indent = &example{page: name, language: fence[2], line: i + 1}, fence[1]
		case fence != nil:
			page.examples, open = append(page.examples, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent)
		default:
			page.prose += line
		}
	}
	if open != nil {
		t.Fatalf("%s is never closed", open)
	}
	return page
}

var (
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\d _-]`)
)

// anchors returns those that GitHub makes of the headings.
func (p manualPage) anchors() (all []string) {
	seen := map[string]int{}
	for _, heading := range headingLine.FindAllStringSubmatch(p.prose, -1) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprint(anchor, "-", seen[anchor]-1)
		}
		all = append(all, anchor)
	}
	return all
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := readManual(t)
	for name, page := range pages {
		for _, link := range linkTarget.FindAllStringSubmatch(page.prose, -1) {
			file, anchor, _ := strings.Cut(link[1], "#")
			target := name
			if strings.Contains(file, ":") {
				continue
			} else if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := os.Stat(path.Join(checkout, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, target)
			} else if anchor != "" && !slices.Contains(pages[target].anchors(), anchor) {
				t.Errorf("%s links to #%s, for which %s has no heading", name, anchor, target)
			}
		}
	}
}
