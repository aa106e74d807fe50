package copilot

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"

	"cyberbrain/internal/model"
)

// Connect returns a client for the model that the settings choose: the server at
// CYBERBRAIN_MODEL_URL, or else Copilot through account. It contacts nobody.
func Connect(account *Account, proxy func(*url.URL) (*url.URL, error)) (*model.Client, error) {
	account.HTTP = model.NewHTTP(proxy)
	client := &model.Client{Provider: account, HTTP: account.HTTP, PickFile: filepath.Join(account.Dir, ".brainstem_model"), Timing: model.DefaultTiming()}
	account.Changed = client.Forget
	pinned, base := account.Getenv("CYBERBRAIN_MODEL"), account.Getenv("CYBERBRAIN_MODEL_URL")
	var err error
	if base == "" {
		pinned = cmp.Or(pinned, account.Getenv("GITHUB_MODEL"))
	} else {
		client.Provider, err = model.NewFixed(base, account.Getenv("CYBERBRAIN_MODEL_KEY"))
		client.Timing.Silence = client.Timing.Answer // a local model may first have to be loaded
	}
	if pinned = strings.TrimSpace(pinned); !strings.EqualFold(pinned, "auto") {
		client.Pinned = pinned
	}
	return client, err
}
