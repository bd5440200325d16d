package main

import (
	"crypto/rand"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gatekeeper/gatekeeper/internal/testkit/clitest"
)

func TestNoLogHoldsAValueOfASecretFile(t *testing.T) {
	bed := clitest.NewBed(t, map[string]string{".gitignore": ".env\n", "api/main.go": ""})
	var secrets []string
	newSecret := func(file string) string {
		secrets = append(secrets, "q7"+strings.ToLower(rand.Text()[:12]))
		bed.Write(file, "DB_PASSWORD="+secrets[len(secrets)-1]+"\n")
		return secrets[len(secrets)-1]
	}
	hook := func(line string) {
		payload, _ := json.Marshal(map[string]any{
			"hook_event_name": "PreToolUse", "session_id": "1", "permission_mode": "default", "cwd": bed.Workspace,
			"tool_name": "Bash", "tool_input": map[string]string{"command": line},
		})
		cmd := bed.Command("hook", "claude-code")
		cmd.Stdin = strings.NewReader(string(payload))
		if err := cmd.Run(); err != nil {
			t.Fatal(err)
		}
	}
	bed.Gatekeeper("run", "--", "touch made; echo ran "+newSecret(".env"))
	bed.Gatekeeper("run", "--", "sudo denied "+newSecret(".env"))
	bed.Gatekeeper("run", "--", "mystery waiting "+newSecret(".env"))
	time.Sleep(200 * time.Millisecond) // longer than a search serves
	hook("echo hooked " + newSecret("api/.env"))

	shown := bed.Gatekeeper("log", "--json").Stdout
	for _, word := range []string{"ran", "denied", "waiting", "hooked"} {
		if !strings.Contains(shown, word+" [REDACTED-BY-GATEKEEPER:DB_PASSWORD]") {
			t.Errorf("the %s command is not masked in:\n%s", word, shown)
		}
	}
	shown += bed.Gatekeeper("history", "--json").Stdout
	bed.Gatekeeper("stop")
	stored := map[string]string{"log and history": shown}
	_ = filepath.WalkDir(bed.Home, func(path string, entry fs.DirEntry, _ error) error {
		// A checkpoint's data is the content of the files themselves, kept for undo.
		copies := strings.HasPrefix(path, bed.Workspace) || strings.HasPrefix(filepath.Base(path), "data-")
		if entry != nil && entry.Type().IsRegular() && !copies {
			content, _ := os.ReadFile(path)
			stored[path] = string(content)
		}
		return nil
	})
	for name, content := range stored {
		for _, secret := range secrets {
			if strings.Contains(content, secret) {
				t.Errorf("%s holds %s", name, secret)
			}
		}
	}
}

func TestAPlaceholderThatIsSentBackGetsANote(t *testing.T) {
	got := clitest.NewBed(t, nil).Gatekeeper("run", "--", `test "Bearer [REDACTED-BY-GATEKEEPER:jwt]" = real`)
	if !strings.Contains(got.Stderr, "keep the value inside the shell") {
		t.Errorf("got %+v", got)
	}
}
