// Package realwork holds only tests: everyday builds and git, done by the real
// programs through the built binary, in every variant of the sandbox.
package realwork
