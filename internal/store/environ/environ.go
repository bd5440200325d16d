// Package environ reads an environment given as NAME=value entries.
//
// It imports nothing, because package early needs it before the rest of the binary is initialised.
package environ

// Lookup returns a variable's value and whether it is set. Of two entries the last wins, as in bash.
func Lookup(env []string, name string) (string, bool) {
	for i := len(env) - 1; i >= 0; i-- {
		if entry, n := env[i], len(name); len(entry) > n && entry[n] == '=' && entry[:n] == name {
			return entry[n+1:], true
		}
	}
	return "", false
}

// Get is Lookup for a caller to whom unset and empty are the same.
func Get(env []string, name string) string {
	value, _ := Lookup(env, name)
	return value
}
