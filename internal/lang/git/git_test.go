package git_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/lang/git"
)

func TestSettings(t *testing.T) {
	var s git.Settings
	for _, text := range []string{
		"Commit.gpgSign=no", "commit.gpgsign", "remote.a.b.url=gh:x", "remote.a.b.pushurl=other", "remotes.group=a.b",
		"url.https://one/.insteadOf=g", "url.https://two/.insteadOf=gh:",
	} {
		s = append(s, git.ParseSetting(text))
	}
	if !s.Enabled("commit.gpgsign") || len(s.RemoteURLs("group", false)) != 1 || len(s.RemoteURLs("a.b", true)) != 2 {
		t.Errorf("misread %v", s)
	}
	if url, byLine := s.Rewrite("gh:x", false); url != "https://two/x" || !byLine {
		t.Errorf("got %s, %v", url, byLine)
	}
}

func TestParseRefspec(t *testing.T) {
	for text, want := range map[string]git.Refspec{
		"main": {}, "a:refs/tags/b": {}, "+a:refs/heads/b": {Forces: true, Branch: "b"}, ":b": {Deletes: true, Branch: "b"},
	} {
		if got := git.ParseRefspec(text); got != want {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestParseAlias(t *testing.T) {
	for text, want := range map[string]git.Alias{
		"!ls": {Script: `ls "$@"`}, "log '-S a'": {Words: []string{"log", "-S a"}}, "log '": {},
	} {
		if got := git.ParseAlias(text, true); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestAddress(t *testing.T) {
	for url, want := range map[string]string{
		"git@Host:a/b": "host 22", "https://u@host/a": "host 443", "ssh://[::1]:2/a": "::1 2", "../a:b": " ",
	} {
		if host, port := git.Address(url); host+" "+port != want {
			t.Errorf("%s: got %s %s", url, host, port)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("url.ssh://[::1]:2/.insteadOf=+a:b")
	f.Fuzz(func(t *testing.T, text string) {
		s := git.Settings{git.ParseSetting(text)}
		url, _ := s.Rewrite(text, true)
		s.RemoteURLs(text, true)
		git.Address(url)
		git.ParseAlias(text, true)
		git.LooksLikeFile(text)
		if spec := git.ParseRefspec(text); !strings.HasSuffix(text, spec.Branch) {
			t.Errorf("%q stores into %q", text, spec.Branch)
		}
	})
}
