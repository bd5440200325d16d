// Package engine lets a contained command read the state of the user's container engines.
//
// Whoever holds an engine's socket can run anything as its owner. So the command gets
// a socket of its own, behind which a filter passes on the calls that only read.
package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/access/lease"
)

// Bundle is the name under which specs and rules ask for the filter.
const Bundle = "container-reads"

// A dialer opens a connection to an engine.
type dialer func(context.Context) (net.Conn, error)

// Lend points the docker and podman clients at filters that last as long as the lease.
// It serves both, since docker may be a script that runs podman. Neither engine is
// contacted before the command makes a call.
func Lend(l *lease.Lease) error {
	private, err := l.PrivateDir()
	if err != nil {
		return err
	}
	dir, err := l.Dir()
	if err != nil {
		return err
	}
	service := newPodmanService(l.User, filepath.Join(private, "podman"))
	l.OnReturn(service.stop)
	for _, client := range []struct {
		variable, socket string
		dial             dialer
	}{
		{"DOCKER_HOST", "docker", dockerDialer(l.User)},
		{"CONTAINER_HOST", "podman", podmanDialer(l.User, service)},
	} {
		socket := filepath.Join(dir, client.socket)
		stop, err := serve(socket, newFilter(client.dial, l.Mask))
		if err != nil {
			return fmt.Errorf("starting the filter for %s: %w", client.socket, err)
		}
		l.OnReturn(stop)
		l.Sockets = append(l.Sockets, socket)
		l.Setenv(client.variable, "unix://"+socket)
	}
	for _, name := range []string{
		"DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "CONTAINER_CONNECTION",
		"CONTAINER_SSHKEY", "CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF",
	} {
		l.Unsetenv(name)
	}
	l.Variables("COMPOSE_*", "DOCKER_API_VERSION")
	return lendClientSettings(l)
}

func serve(socket string, f *filter) (stop func(), err error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler: f, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = server.Serve(listener) }()
	return func() {
		_ = server.Close()
		f.transport.CloseIdleConnections()
	}, nil
}

// lendClientSettings stands in for ~/.docker, which holds logins. The client keeps
// the user's output formats and plugins, of which compose is one.
func lendClientSettings(l *lease.Lease) error {
	own := dockerFolder(l.User)
	var settings map[string]json.RawMessage
	_ = json.Unmarshal([]byte(l.User.ReadFile(filepath.Join(own, "config.json"))), &settings)
	var pluginDirs []string
	_ = json.Unmarshal(settings["cliPluginsExtraDirs"], &pluginDirs)
	kept := map[string]json.RawMessage{}
	for key, value := range settings {
		if strings.HasSuffix(key, "Format") {
			kept[key] = value
		}
	}
	text, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	config, err := l.WriteFile("docker-config/config.json", string(text))
	if err != nil {
		return err
	}
	// A line that is also lent the registry logins needs the real file.
	if resolved, _ := filepath.EvalSymlinks(filepath.Join(own, "config.json")); !slices.Contains(l.Read, resolved) {
		l.Setenv("DOCKER_CONFIG", filepath.Dir(config))
	}
	plugins := filepath.Join(filepath.Dir(config), "cli-plugins")
	if err := os.Mkdir(plugins, 0o700); err != nil {
		return err
	}
	for _, from := range append(pluginDirs, filepath.Join(own, "cli-plugins")) {
		found, _ := filepath.Glob(filepath.Join(from, "docker-*"))
		for _, plugin := range found {
			for _, resolved := range l.Readable(plugin) {
				// The first folder that has a plugin wins, as it does for docker.
				_ = os.Symlink(resolved, filepath.Join(plugins, filepath.Base(plugin)))
			}
		}
	}
	return nil
}
