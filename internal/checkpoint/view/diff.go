package view

import (
	"bytes"
	"context"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/gatekeeper/gatekeeper/internal/checkpoint"
	"github.com/gatekeeper/gatekeeper/redact"
)

// maxCompared is the largest file whose lines are compared.
const maxCompared = 4 << 20

func (v *Viewer) diff(ctx context.Context, query Query) error {
	history, err := v.Store.History(ctx)
	if err != nil {
		return err
	}
	covers := v.Store.Covers(query.Selection)
	steps, err := history.Select(query.Selection, covers)
	if err != nil {
		return err
	}
	if err := v.learnSecrets(ctx, history); err != nil {
		return err
	}
	files, git := telling(history.Changes(steps))
	for _, c := range files {
		if covers(c.Path) {
			if err := v.diffFile(ctx, c); err != nil {
				return err
			}
		}
	}
	for _, c := range git {
		if covers(c.Path) && !strings.Contains(c.Path, "/logs/") {
			v.printf("# git: %s %s\n", verbOf(c), v.name(c))
		}
	}
	return nil
}

// learnSecrets masks the values that secret files once held, since a command may have copied them elsewhere.
func (v *Viewer) learnSecrets(ctx context.Context, history *checkpoint.History) error {
	secret, seen := map[string]bool{}, map[checkpoint.Entry]bool{}
	for _, step := range history.Steps {
		for _, c := range step.Changes() {
			if _, judged := secret[c.Path]; !judged {
				secret[c.Path] = !c.InGit() && v.Secret(v.Store.Absolute(c.Path))
			}
			for _, e := range [...]checkpoint.Entry{c.Before, c.After} {
				if !secret[c.Path] || !e.IsFile() || e.Size > 1<<20 || seen[e] {
					continue
				}
				content, err := v.Store.Read(ctx, e)
				if err != nil && ctx.Err() != nil {
					return err
				}
				seen[e], v.Redactor = true, v.Redactor.With(redact.SecretsIn(content))
			}
		}
	}
	return nil
}

// label is a path as a diff names it, quoted as git does where need be.
func (v *Viewer) label(side string, c checkpoint.Change) string {
	name := side + "/" + v.Redactor.String(c.Path)
	if redact.Escape(name) != name || strings.ContainsAny(name, `"\`) {
		return strconv.Quote(name)
	}
	return name
}

func (v *Viewer) diffFile(ctx context.Context, c checkpoint.Change) error {
	before, after := c.Before, c.After
	if before.IsDir() || after.IsDir() {
		switch why := leftOut(c); {
		case why != "":
			v.printf("# %s %s (left out: %s)\n", verbOf(c), v.name(c), why)
		case before.IsDir() && after.IsDir():
			v.printf("# the mode of %s went from %o to %o\n", v.name(c), before.Mode&0o7777, after.Mode&0o7777)
		case !before.Exists() || !after.Exists():
			v.printf("# %s the folder %s\n", verbOf(c), v.name(c))
		}
		if before.IsDir() {
			before = checkpoint.Entry{}
		}
		if after.IsDir() {
			after = checkpoint.Entry{}
		}
		if !before.Exists() && !after.Exists() {
			return nil
		}
	}
	from, to := v.label("a", c), v.label("b", c)
	v.printf("diff --git %s %s\n", from, to)
	switch {
	case !before.Exists():
		from = "/dev/null"
		v.printf("new file mode %o\n", gitMode(after))
	case !after.Exists():
		to = "/dev/null"
		v.printf("deleted file mode %o\n", gitMode(before))
	case before.Mode != after.Mode:
		v.printf("old mode %o\nnew mode %o\n", gitMode(before), gitMode(after))
	}
	switch why := leftOut(c); {
	case why != "":
		v.printf("# left out: %s\n", why)
		return nil
	case v.Secret(v.Store.Absolute(c.Path)):
		v.printf("# it holds secrets, so its content is not shown\n")
		return nil
	case max(before.Size, after.Size) > maxCompared:
		v.printf("# too large to compare: %s before, %s after\n", Size(before.Size), Size(after.Size))
		return nil
	}
	return v.diffContent(ctx, from, to, before, after)
}

func gitMode(e checkpoint.Entry) uint32 {
	if e.IsLink() {
		return e.Mode &^ 0o7777
	}
	return e.Mode
}

func (v *Viewer) diffContent(ctx context.Context, from, to string, before, after checkpoint.Entry) error {
	old, err := v.Store.Read(ctx, before)
	if err != nil {
		return err
	}
	changed, err := v.Store.Read(ctx, after)
	switch {
	case err != nil || bytes.Equal(old, changed):
		return err
	case bytes.IndexByte(old, 0) >= 0 || bytes.IndexByte(changed, 0) >= 0:
		v.printf("Binary files %s and %s differ\n", from, to)
		return nil
	}
	// Each side is masked whole, since a hunk may start in the middle of a private key.
	text := udiff.Unified(from, to, v.Redactor.String(string(old)), v.Redactor.String(string(changed)))
	if text == "" {
		text = "# only masked values differ\n"
	}
	_, err = io.WriteString(v.Out, withoutControls(text))
	return err
}

// withoutControls keeps a file from driving the reader's terminal. Tabs and the ends of lines stay.
func withoutControls(text string) string {
	var shown strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		isLayout := r == '\t' || r == '\n' || strings.HasPrefix(text, "\r\n")
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !isLayout {
			shown.WriteString(redact.Escape(text[:size]))
		} else {
			shown.WriteString(text[:size])
		}
		text = text[size:]
	}
	return shown.String()
}
