package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"cyberbrain/internal/atomicfile"
	"cyberbrain/internal/text"
)

const defaultModel = "gpt-4o"

// Model is an entry of the catalogue.
type Model struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Available bool   `json:"available"`
}

// Models returns the catalogue, fetching it until one fetch has succeeded.
func (c *Client) Models(ctx context.Context) []Model {
	c.fetch(ctx, 0)
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.known())
}

// Verify checks that the server takes our token, by asking for its catalogue.
func (c *Client) Verify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	response, err := c.send(ctx, "models", nil, false)
	if refusal, ok := errors.AsType[*HTTPError](err); ok && !refusal.refusesToken() {
		return fmt.Errorf("The model's server answered %d: %s", refusal.Status, refusal.Detail)
	} else if err != nil {
		return err
	}
	return response.Body.Close()
}

// Forget drops the catalogue, as is due when the account changes.
func (c *Client) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.catalogue, c.failedAt = nil, time.Time{}
}

// known is the catalogue, or a guess until there is one.
func (c *Client) known() (models []Model) {
	if c.catalogue != nil {
		return c.catalogue
	}
	guesses := []string{"gpt-4.1", "gpt-4o", "gpt-4o-mini", "claude-sonnet-4", "gpt-4", "gpt-3.5-turbo"}
	if c.isFixed() {
		guesses = []string{cmp.Or(c.Pinned, defaultModel)}
	}
	for _, id := range guesses {
		models = append(models, Model{id, id, true})
	}
	return models
}

func (c *Client) isFixed() bool {
	_, fixed := c.Provider.(Fixed)
	return fixed
}

// fetch gets the catalogue, unless we have it or the server failed to give it within rest.
func (c *Client) fetch(ctx context.Context, rest time.Duration) {
	c.mu.Lock()
	skip := c.catalogue != nil || time.Since(c.failedAt) < rest
	c.mu.Unlock()
	if skip {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := c.Provider.Endpoint(ctx); err != nil {
		return
	}
	var models []Model
	if response, err := c.send(ctx, "models", nil, false); err == nil {
		listed, _ := text.ReadAll(response.Body, "the catalogue", maxAnswer)
		response.Body.Close()
		models = parseCatalogue(listed)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if models == nil {
		c.failedAt = time.Now()
	} else {
		c.catalogue = models
	}
}

type listedModel struct {
	ID, Model, Name string
	Endpoints       *[]string `json:"supported_endpoints"`
	InPicker        *bool     `json:"model_picker_enabled"`
	Policy          struct{ State string }
	Capabilities    struct {
		Type     string
		Supports struct {
			ToolCalls *bool `json:"tool_calls"`
		}
	}
}

func parseCatalogue(listed []byte) (models []Model) {
	var wrapped struct{ Data, Models []listedModel }
	var entries []listedModel
	// A field of another type is left empty, and the rest is still read.
	_, _ = json.Unmarshal(listed, &wrapped), json.Unmarshal(listed, &entries)
	isFalse := func(b *bool) bool { return b != nil && !*b }
	for _, e := range slices.Concat(entries, wrapped.Data, wrapped.Models) {
		id := cmp.Or(e.ID, e.Model)
		if id == "" || id == "trajectory-compaction" || cmp.Or(e.Capabilities.Type, "chat") != "chat" ||
			e.Endpoints != nil && !slices.Contains(*e.Endpoints, "/chat/completions") || slices.ContainsFunc(models, func(m Model) bool { return m.ID == id }) {
			continue
		}
		barred := slices.Contains([]string{"unconfigured", "not_configured", "disabled", "blocked", "denied"}, strings.ToLower(e.Policy.State))
		models = append(models, Model{id, cmp.Or(e.Name, id), !barred && !isFalse(e.InPicker) && !isFalse(e.Capabilities.Supports.ToolCalls)})
	}
	return models
}

func (c *Client) markUnavailable(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.catalogue, func(m Model) bool { return m.ID == id }); i >= 0 {
		c.catalogue[i].Available = false
	}
}

func (c *Client) available() (ids []string) {
	for _, m := range c.known() {
		// Other servers list their embedding models too, and do not say so.
		if m.Available && !strings.Contains(m.ID, "embed") {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func (c *Client) fallbacks(selected string, failure error) []string {
	if failure == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	others := slices.DeleteFunc(c.available(), func(id string) bool { return id == selected })
	if i := slices.Index(others, defaultModel); i > 0 {
		others = slices.Insert(slices.Delete(others, i, i+1), 0, defaultModel)
	}
	return others[:min(len(others), maxFallbacks)]
}

// Current is Selected once the catalogue has had its chance to arrive.
func (c *Client) Current(ctx context.Context) string {
	c.fetch(ctx, time.Minute)
	return c.Selected()
}

// Selected is the model to ask: a person's pick, the pinned one, or the best
// small one in the catalogue. It contacts nobody.
func (c *Client) Selected() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pick == nil {
		var saved struct{ Model string }
		atomicfile.ReadJSON(c.PickFile, &saved)
		c.pick = &saved.Model
	}
	available := c.available()
	// A pick may date from another account or provider.
	if *c.pick != "" && (slices.Contains(available, *c.pick) || c.catalogue == nil && !c.isFixed()) {
		return *c.pick
	}
	if c.Pinned != "" {
		return c.Pinned
	}
	if c.catalogue == nil || len(available) == 0 {
		return defaultModel
	}
	fallback := available[0]
	if slices.Contains(available, defaultModel) {
		fallback = defaultModel
	}
	return cmp.Or(newest(available, "haiku"), newest(available, "sonnet"), fallback)
}

var (
	variant = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-(thought|thinking|reasoning)|-?\d{4,}$`) })
	number  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\d+)(?:[.-](\d+))?`) })
)

// newest picks the highest version in a family; a plain variant wins a tie.
func newest(ids []string, family string) (best string) {
	var bestRank []int
	for _, id := range ids {
		if !strings.Contains(strings.ToLower(id), family) {
			continue
		}
		rank := []int{0, 0, 0}
		plain := variant().ReplaceAllString(variant().ReplaceAllString(id, ""), "")
		if match := number().FindStringSubmatch(plain); match != nil {
			rank[0], _ = strconv.Atoi(match[1])
			rank[1], _ = strconv.Atoi(match[2])
		}
		if plain == id {
			rank[2] = 1
		}
		if slices.Compare(rank, bestRank) > 0 {
			best, bestRank = id, rank
		}
	}
	return best
}

// ErrNotOffered is in the chain of the refusal to pick a model.
var ErrNotOffered = errors.New("is not an available model")

// Pick remembers a person's choice; "" forgets it.
func (c *Client) Pick(ctx context.Context, id string) (err error) {
	if id == "" {
		if err = os.Remove(c.PickFile); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	} else if slices.ContainsFunc(c.Models(ctx), func(m Model) bool { return m.ID == id && m.Available }) {
		err = atomicfile.WriteJSON(c.PickFile, map[string]string{"model": id})
	} else {
		err = fmt.Errorf("'%s' %w", text.Clip(id, 100), ErrNotOffered)
	}
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pick = &id
	}
	return err
}
