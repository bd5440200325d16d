// Package linux is the sandbox's back end for Linux: Landlock, seccomp and namespaces.
//
// It keeps two kinds of helper process, both of them this same binary started
// again. A keeper stands for one workspace: it owns the namespaces that the
// workspace's commands share. Each of its wardens runs one command at a time,
// adopts all that the command leaves behind, and answers its seccomp
// notifications. A helper that loses its socket to the back end kills everything
// below it. An unconfined command gets a warden too, for its limits and its tree.
package linux
