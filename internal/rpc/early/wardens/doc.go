// Package wardens starts the sandbox's helper processes before the secret rules
// and net/http are initialised. It is apart from package early, whose turn its
// imports would put back. Only main may import it.
package wardens
