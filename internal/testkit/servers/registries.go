package servers

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// Each registry has one package, "dep" in version 1.0.0, whose answer is 42.
// They return their URL.

// serveFiles answers with files, in which ORIGIN stands for the server's own URL.
func serveFiles(t testing.TB, secret string, files map[string]string) string {
	return serve(t, secret, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, ok := files[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return
		}
		if r.Header.Get("Authorization") != "" { // or cargo would send its token no more
			content = strings.Replace(content, `{"dl":`, `{"auth-required":true,"dl":`, 1)
		}
		_, _ = io.WriteString(w, strings.ReplaceAll(content, "ORIGIN", cmp.Or(r.Header.Get("X-Forwarded-Proto"), "http")+"://"+r.Host))
	}))
}

// Npm starts an npm registry, which wants the token if that is not empty.
func Npm(t testing.TB, token string) string {
	archive := tarball(t, "package/", map[string]string{"package.json": `{"name":"dep","version":"1.0.0"}`, "index.js": "module.exports = 42"})
	return serveFiles(t, token, map[string]string{
		"/dep": fmt.Sprintf(`{"name":"dep","dist-tags":{"latest":"1.0.0"},
			"versions":{"1.0.0":{"name":"dep","version":"1.0.0","dist":{"tarball":"ORIGIN/dep.tgz","shasum":"%x"}}}}`, sha1.Sum([]byte(archive))),
		"/dep.tgz": archive,
	})
}

// GoProxy starts a module proxy with the module dep.invalid/dep.
func GoProxy(t testing.TB) string {
	const module = "module dep.invalid/dep\n"
	return serveFiles(t, "", map[string]string{
		"/dep.invalid/dep/@v/v1.0.0.info": `{"Version":"v1.0.0"}`,
		"/dep.invalid/dep/@v/v1.0.0.mod":  module,
		"/dep.invalid/dep/@v/v1.0.0.zip":  zipped(t, "dep.invalid/dep@v1.0.0/", map[string]string{"go.mod": module, "dep.go": "package dep\nconst Answer = 42\n"}),
	})
}

// Cargo starts a sparse registry.
func Cargo(t testing.TB) string {
	crate := tarball(t, "dep-1.0.0/", map[string]string{
		"Cargo.toml": "[package]\nname = \"dep\"\nversion = \"1.0.0\"\nedition = \"2021\"\n", "src/lib.rs": "pub const ANSWER: u8 = 42;\n",
	})
	return serveFiles(t, "", map[string]string{
		"/config.json":           `{"dl":"ORIGIN/dl"}`,
		"/3/d/dep":               fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
		"/dl/dep/1.0.0/download": crate,
	})
}

// PyPI starts a simple index, which wants the password if that is not empty.
func PyPI(t testing.TB, password string) string {
	return serveFiles(t, password, map[string]string{
		"/dep/": `<!DOCTYPE html><a href="/dep-1.0.0-py3-none-any.whl">dep-1.0.0-py3-none-any.whl</a>`,
		"/dep-1.0.0-py3-none-any.whl": zipped(t, "dep", map[string]string{
			".py":                       "answer = 42\n",
			"-1.0.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1.0.0\n",
			"-1.0.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			"-1.0.0.dist-info/RECORD":   "",
		}),
	})
}

// Maven starts a repository with the POM dep:dep.
func Maven(t testing.TB) string {
	return serveFiles(t, "", map[string]string{
		"/dep/dep/1.0.0/dep-1.0.0.pom": `<project><modelVersion>4.0.0</modelVersion><groupId>dep</groupId><artifactId>dep</artifactId>
			<version>1.0.0</version><packaging>pom</packaging><properties><answer>42</answer></properties></project>`,
	})
}

func tarball(t testing.TB, prefix string, files map[string]string) string {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for name, content := range files {
		must(t, archive.WriteHeader(&tar.Header{Name: prefix + name, Mode: 0o644, Size: int64(len(content))}))
		_, err := io.WriteString(archive, content)
		must(t, err)
	}
	must(t, archive.Close())
	must(t, compressed.Close())
	return out.String()
}

func zipped(t testing.TB, prefix string, files map[string]string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range files {
		file, err := archive.Create(prefix + name)
		must(t, err)
		_, err = io.WriteString(file, content)
		must(t, err)
	}
	must(t, archive.Close())
	return out.String()
}
