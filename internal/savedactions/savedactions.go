// Package savedactions stores the actions that the console saves, each in a file of its own.
package savedactions

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/onerow/onerow/engines"
)

const savedFormat = 1

// Store keeps actions in a folder that only its owner can read, each in a file of its own.
type Store struct{ dir string }

// NewStore uses a folder, which is made when the first action is saved.
func NewStore(dir string) *Store { return &Store{dir: dir} }

// Entry is an action that is kept for later.
type Entry struct {
	// ID never changes, and can be the name of a schedule.
	ID      string         `json:"id"`
	Action  engines.Action `json:"action"`
	SavedAt time.Time      `json:"saved_at,omitzero"`
	// Error takes the place of Action in a listing, if the file cannot be used.
	Error string `json:"error,omitempty"`
}

type savedFile struct {
	Format  int             `json:"format"`
	SavedAt time.Time       `json:"saved_at"`
	Action  json.RawMessage `json:"action"`
}

var (
	savedID    = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)
	notInSlugs = regexp.MustCompile(`[^a-z0-9]+`)
)

// List returns the actions in name order. An unreadable file is listed with its error, and does not affect the
// others.
func (s *Store) List() ([]Entry, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, engines.Failed.Errorf("The saved actions cannot be read: %w.", err)
	}
	actions := []Entry{}
	for _, entry := range entries {
		if id, isJSON := strings.CutSuffix(entry.Name(), ".json"); isJSON && savedID.MatchString(id) {
			saved, err := s.Get(id)
			if err != nil {
				saved = Entry{ID: id, Error: err.Error()}
			}
			actions = append(actions, saved)
		}
	}
	slices.SortStableFunc(actions, func(a, b Entry) int {
		return strings.Compare(strings.ToLower(a.Action.Title()), strings.ToLower(b.Action.Title()))
	})
	return actions, nil
}

// Get returns the action with this id.
func (s *Store) Get(id string) (Entry, error) {
	data, err := []byte(nil), fs.ErrNotExist
	if savedID.MatchString(id) {
		data, err = os.ReadFile(s.path(id))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Entry{}, engines.Invalid.Errorf("There is no saved action %q. It may have been deleted.", id)
	}
	var file savedFile
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if file.Format > savedFormat {
		return Entry{}, engines.Refused.Errorf("%s was written by a newer onerow (format %d, and this one reads %d). Upgrade to use it.",
			s.path(id), file.Format, savedFormat)
	}
	saved := Entry{ID: id, SavedAt: file.SavedAt}
	if err == nil {
		err = json.Unmarshal(file.Action, &saved.Action)
	}
	if err != nil {
		return Entry{}, engines.Failed.Errorf("%s cannot be read: %w. Fix the file, or remove it.", s.path(id), err)
	}
	return saved, nil
}

// Add saves an action under a new id.
func (s *Store) Add(action engines.Action) (Entry, error) {
	const maxSlugLength = 40
	slug := notInSlugs.ReplaceAllString(strings.ToLower(action.Title()), "-")
	slug = strings.Trim(slug[:min(len(slug), maxSlugLength)], "-")
	return s.write(cmp.Or(slug, "action")+"-"+strings.ToLower(rand.Text()[:8]), action)
}

// Update replaces a saved action.
func (s *Store) Update(id string, action engines.Action) (Entry, error) {
	if _, err := s.Get(id); err != nil {
		return Entry{}, err
	}
	return s.write(id, action)
}

// Delete removes a saved action. Like Update, it leaves alone a file that it cannot read.
func (s *Store) Delete(id string) error {
	if _, err := s.Get(id); err != nil {
		return err
	}
	return os.Remove(s.path(id))
}

// Lock takes an exclusive lock across processes. Hold it from reading an action to writing it, so that no
// concurrent change is overwritten.
func (s *Store) Lock(ctx context.Context) (unlock func(), err error) {
	const retryEvery = 20 * time.Millisecond
	lock := flock.New(filepath.Join(s.dir, ".lock"))
	if err = os.MkdirAll(s.dir, 0o700); err == nil {
		_, err = lock.TryLockContext(ctx, retryEvery)
	}
	if err != nil {
		return nil, engines.Failed.Errorf("The saved actions cannot be locked: %w. Nothing was changed.", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

func (s *Store) path(id string) string { return filepath.Join(s.dir, id+".json") }

func (s *Store) write(id string, action engines.Action) (Entry, error) {
	if err := action.Validate(); err != nil {
		return Entry{}, err
	}
	saved := Entry{ID: id, Action: action, SavedAt: time.Now().UTC().Truncate(time.Second)}
	encoded, actionErr := json.Marshal(action)
	data, fileErr := json.MarshalIndent(savedFile{Format: savedFormat, SavedAt: saved.SavedAt, Action: encoded}, "", "  ")
	err := cmp.Or(actionErr, fileErr, os.MkdirAll(s.dir, 0o700))
	if err == nil {
		err = replaceFile(s.path(id), append(data, '\n'))
	}
	if err != nil {
		return Entry{}, engines.Failed.Errorf("The action was not saved: %w.", err)
	}
	return saved, nil
}

// replaceFile writes atomically: after a crash, the file has either the old or the new content.
func replaceFile(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".saving-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
