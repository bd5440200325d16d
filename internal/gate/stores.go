package gate

import (
	"context"
	"sync"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/checkpoint"
	"github.com/gatekeeper/gatekeeper/internal/store/beneath"
	"github.com/gatekeeper/gatekeeper/internal/store/gitrepo"
	"github.com/gatekeeper/gatekeeper/pathguard"
)

const (
	// After idleWalk without use a daemon walks a workspace once, for what the kernel doesn't report.
	// After idleClose it frees the mirror's memory and watches.
	idleWalk  = time.Minute
	idleClose = 20 * time.Minute
)

// stores are the checkpoint stores that a gate has open.
type stores struct {
	mu   sync.Mutex
	open map[storeKey]*openStore
}

type storeKey struct{ state, workspace string }

type openStore struct {
	*checkpoint.Store
	users int
	idle  *time.Timer
	// warmed is set once the first copy has been started in the background.
	warmed sync.Once
}

// keepsCheckpoints is false for a temp folder itself, which holds the files of every program on the machine.
func (r *Ruling) keepsCheckpoints() bool {
	switch r.Workspace {
	case "", "/tmp", "/var/tmp", "/private/tmp", "/dev/shm":
		return false
	}
	return r.Policy.Checkpoints.Enabled
}

// openStore returns the store of one of the ruling's work trees, and the call that gives it back.
func (g *Gate) openStore(r *Ruling, workspace string) (_ *openStore, release func()) {
	limits := r.Policy.Checkpoints
	settings := checkpoint.Settings{Retention: limits.Retention, Size: limits.Size, MaxFile: limits.MaxFile}
	if repo := gitrepo.At(workspace); repo.OwnsGitDir() && !beneath.Is(repo.CommonDir, workspace) &&
		!beneath.Is(workspace, repo.CommonDir) {
		settings.GitDir = repo.CommonDir
	}
	dirs, all := r.site.dirs, &g.stores
	key := storeKey{dirs.State, workspace}
	all.mu.Lock()
	defer all.mu.Unlock()
	store := all.open[key]
	if store == nil {
		options := checkpoint.Options{State: dirs.State, Workspace: workspace, Watch: g.options.Resident}
		for _, own := range [...]string{dirs.State, dirs.Cache, dirs.Runtime} {
			if own, err := pathguard.Resolve("", own); err == nil && beneath.Is(own, workspace) {
				options.Exclude = append(options.Exclude, own)
			}
		}
		if store = (&openStore{Store: checkpoint.Open(options, settings)}); all.open == nil {
			all.open = map[storeKey]*openStore{}
		}
		all.open[key] = store
	}
	store.Configure(settings)
	if store.users++; store.idle != nil {
		store.idle.Stop()
	}
	return store, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if store.users--; store.users == 0 && g.options.Resident && all.open[key] == store {
			store.idle = time.AfterFunc(idleWalk, func() { g.whileIdle(key, store) })
		}
	}
}

func (g *Gate) whileIdle(key storeKey, store *openStore) {
	if checkpoint.Exists(key.state, key.workspace) { // else it was purged, and stays so
		g.warm(store)
	}
	all := &g.stores
	all.mu.Lock()
	defer all.mu.Unlock()
	if store.users > 0 || all.open[key] != store {
		return
	}
	store.idle.Stop()
	store.idle = time.AfterFunc(idleClose, func() {
		all.mu.Lock()
		unused := store.users == 0 && all.open[key] == store
		if unused {
			delete(all.open, key)
		}
		all.mu.Unlock()
		if unused {
			store.Close()
		}
	})
}

// warm runs on a goroutine of its own. The next command meets any failure again, and reports it.
func (g *Gate) warm(store *openStore) {
	var err error
	defer func() {
		if err != nil {
			g.log.Warn().Msg(err.Error())
		}
	}()
	defer settle(nil, &err)
	err = store.Warm()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	store.Sweep(ctx)
}

func (s *stores) close() {
	s.mu.Lock()
	open := s.open
	s.open = nil
	for _, store := range open {
		if store.idle != nil {
			store.idle.Stop()
		}
	}
	s.mu.Unlock()
	for _, store := range open {
		store.Close()
	}
}
