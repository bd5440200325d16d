package checkpoint

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
)

// toolFolders are made by tools wherever they lie.
var toolFolders = []string{
	"node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache",
	".angular", ".venv", "__pycache__", ".tox", ".nox", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".gradle",
	".dart_tool", ".stack-work", "dist-newstyle", ".zig-cache", "zig-out", "DerivedData",
}

// outputFolders have names that source folders have too. They only count at the root, or beside a manifest.
var outputFolders = []string{"build", "_build", ".build", "dist", "out", "target", "coverage", "vendor", "venv", "Pods"}

var manifests = []string{
	"package.json", "Cargo.toml", "go.mod", "pyproject.toml", "setup.py", "pom.xml", "build.gradle", "build.gradle.kts",
	"build.sbt", "CMakeLists.txt", "meson.build", "composer.json", "Gemfile", "mix.exs", "Package.swift", "Podfile",
	"pubspec.yaml",
}

// outputSuffixes mark files that are held like any other, but whose loss is worth no note.
var outputSuffixes = []string{".o", ".a", ".so", ".class", ".pyc", ".tmp", ".log", ".tsbuildinfo", ".pid"}

func mayBeGenerated(path string) bool {
	_, name := split(path)
	return (slices.Contains(toolFolders, name) || slices.Contains(outputFolders, name)) && !inGit(path)
}

// isGenerated reports whether a folder holds only what a tool can make again. Any doubt keeps it.
func isGenerated(workspace, path string) bool {
	if !mayBeGenerated(path) {
		return false
	}
	folder, name := split(path)
	above := filepath.Join(workspace, folder)
	isBeside := func(manifest string) bool { return unix.Access(above+"/"+manifest, unix.F_OK) == nil }
	if folder != "." && !slices.Contains(toolFolders, name) && !slices.ContainsFunc(manifests, isBeside) {
		return false
	}
	// A repository of its own is somebody's work.
	return !gitrepo.Find(above).Tracks(above+"/"+name) && unix.Access(above+"/"+name+"/.git", unix.F_OK) != nil
}
