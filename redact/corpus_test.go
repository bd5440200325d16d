package redact

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gatekeeper/gatekeeper/internal/testkit/testbed"
)

func wantUnchanged(t *testing.T, name string, content []byte) {
	t.Helper()
	var out bytes.Buffer
	w := new(Redactor).Writer(&out)
	_, _ = w.Write(content)
	if err := w.Close(); err != nil || !bytes.Equal(out.Bytes(), content) {
		t.Errorf("%s: %v%s", name, err, firstDifference(out.String(), string(content)))
	}
	if found := w.Report().Injection; len(found) > 0 {
		t.Errorf("%s is taken for prompt injection: %q", name, found)
	}
}

func goSource(t *testing.T) string {
	testbed.NeedPrograms(t, "go")
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	// The slash follows the link that some distributions put here.
	return filepath.Join(strings.TrimSpace(string(root)), "src") + "/"
}

func TestGoSourceIsUnchanged(t *testing.T) {
	t.Parallel()
	size := 0
	err := filepath.WalkDir(goSource(t), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == "testdata" {
			return fs.SkipDir
		}
		// The one .pem file there is a real private key, for crypto/x509's tests.
		if !entry.Type().IsRegular() || strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, ".pem") {
			return nil
		}
		content, err := os.ReadFile(path)
		size += len(content)
		wantUnchanged(t, path, content)
		return err
	})
	if err != nil || size < 40<<20 {
		t.Errorf("read %d bytes: %v", size, err)
	}
}

func TestLockFilesAreUnchanged(t *testing.T) {
	sums, err := os.ReadFile("../go.sum")
	if err != nil {
		t.Fatal(err)
	}
	wantUnchanged(t, "go.sum", sums)

	// Each format's entry, for packages whose names sound secret.
	const entries = `
    "node_modules/NAME": {
      "version": "5.0.1", "resolved": "https://packages.example/NAME/-/NAME-5.0.1.tgz#SHA1",
      "integrity": "sha512-BASE64==",
      "dependencies": { "NAME": "^4.0.0-beta.12", "@a/NAME": ">=10.20.30 <11", "b-NAME": "github:a/NAME#SHA1" }
NAME@^3.0.0, "NAME@npm:^4.0.0":
  checksum: 10c0/SHA1SHA1
  NAME: 4.0.0(supports-color@8.1.1)
    NAME "^3.0.0 || ^4.0.0"
  resolution: {integrity: sha512-BASE64==}
NAME = "0.12.3"
NAME = {version = ">=2.0", optional = true}
NAME = "git+ssh://git@git.example/a/NAME?rev=SHA1#SHA1"
NAME==1.2.3 --hash=sha256:SHA1
    NAME (2.7.1)
example.com/NAME v1.2.3/go.mod h1:BASE64=
`
	f := newFaker(1)
	for range 200 {
		for _, name := range []string{"js-tokens", "registry-auth-token", "jsonwebtoken", "secret", "password", "path-key", "basic-auth", "cookie"} {
			text := strings.NewReplacer("NAME", name, "SHA1", f.text(hexits, 40), "BASE64", f.text(alnum+"+/", 86)).Replace(entries)
			wantUnchanged(t, "a lock file", []byte(text))
		}
		if t.Failed() {
			return
		}
	}
}

func TestGitLogIsUnchanged(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, nil)
	bed.Env = append(bed.Env, "SOURCE="+goSource(t))
	bed.Shell(`for package in net/url net/http/cookiejar net/smtp go/token crypto/tls cmd/go/internal/auth; do
		cp "$SOURCE/$package"/*.go . && rm -f *_test.go && chmod u+w *.go && git add -A && git commit -qm "Add $package"
	done`)
	for _, colour := range []string{"never", "always"} {
		history := bed.Shell("git log -p --full-index --color=" + colour)
		if wantUnchanged(t, "git log -p", []byte(history)); len(history) < 500<<10 {
			t.Errorf("the history has only %d bytes", len(history))
		}
	}
}
