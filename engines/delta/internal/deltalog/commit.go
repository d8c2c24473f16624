package deltalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/onerow/onerow/engines"
)

// keyPrefix starts the application id under which a commit's key is recorded.
const keyPrefix = "onerow-"

// Transaction is a commit that is yet to be made.
type Transaction struct {
	// Operation and Metrics are what the table's history shows.
	Operation string
	Metrics   map[string]string
	// Key identifies the commit to Find. Record is stored with it, and returned by Commit.Record.
	Key, Record string
	// Keep is how long onerow's vacuum keeps this version and its parent readable.
	Keep    time.Duration
	Actions []Action
}

type commitInfo struct {
	InCommitTimestamp int64             `json:"inCommitTimestamp,omitzero"`
	Timestamp         int64             `json:"timestamp"`
	Operation         string            `json:"operation"`
	Parameters        struct{}          `json:"operationParameters"`
	Metrics           map[string]string `json:"operationMetrics,omitzero"`
	ReadVersion       *int64            `json:"readVersion,omitzero"`
	IsolationLevel    string            `json:"isolationLevel"`
	IsBlindAppend     bool              `json:"isBlindAppend"`
	Engine            string            `json:"engineInfo"`
	Tags              map[string]string `json:"tags,omitzero"`
	Key               string            `json:"onerowKey,omitzero"`
	Record            string            `json:"onerowRecord,omitzero"`
	KeptUntil         int64             `json:"onerowKeptUntil,omitzero"`
	Checksum          string            `json:"onerowChecksum"`
}

// Create commits version 0 of a new table. It returns ErrConflict if that version exists.
func (l Log) Create(ctx context.Context, protocol Protocol, metadata Metadata) error {
	return l.empty().Commit(ctx, Transaction{Operation: "CREATE TABLE", Actions: []Action{{Protocol: &protocol}, {Metadata: &metadata}}})
}

// Commit writes the next version, and a checkpoint if one is due. It returns ErrConflict if the table has changed.
func (s *State) Commit(ctx context.Context, change Transaction) error {
	actions, err := s.withRequiredActions(change)
	if err != nil {
		return err
	}
	lines, info := encodeLines(actions...), s.newCommitInfo(change)
	info.Checksum = checksumActions(lines)
	next := Commit{Version: s.Version + 1, Actions: slices.Insert(actions, 0, Action{CommitInfo: asJSON(info)})}
	lines = append(encodeLines(next.Actions[0]), lines...)
	// Put-if-absent alone is not enough: the next version's file is also absent if the log has been cleaned up
	// past it, or the table has been replaced.
	if s.digest != 0 {
		if unchanged, err := s.commitUnchanged(ctx); err != nil {
			return err
		} else if !unchanged {
			return ErrConflict
		}
	}
	if err := s.Log.Store.WriteNew(ctx, s.Log.commitPath(next.Version), lines); errors.Is(err, fs.ErrExist) {
		return ErrConflict
	} else if err != nil {
		return err
	}
	if interval := max(s.number("delta.checkpointInterval", 10), 1); next.Version > 0 && next.Version%interval == 0 {
		committed := s.clone()
		committed.applyCommit(next)
		_ = committed.writeCheckpoint(ctx) // The commit is valid without it, and the next interval tries again.
	}
	return nil
}

func encodeLines(actions ...Action) (lines []byte) {
	for _, action := range actions {
		lines = append(append(lines, asJSON(action)...), '\n')
	}
	return lines
}

func (s *State) newCommitInfo(change Transaction) commitInfo {
	now := time.Now().UnixMilli()
	info := commitInfo{
		Timestamp: now, Operation: change.Operation, Metrics: change.Metrics, IsolationLevel: "Serializable", Engine: "onerow",
		Key: change.Key, Record: change.Record,
	}
	if change.Keep > 0 {
		info.KeptUntil = now + change.Keep.Milliseconds()
	}
	if s.Version >= 0 {
		info.ReadVersion = &s.Version
	}
	if s.Protocol.HasFeature("inCommitTimestamp") && s.isOn("delta.enableInCommitTimestamps") {
		info.InCommitTimestamp = max(now, s.timestamp+1)
	}
	if s.RowTrackingEnabled() {
		info.Tags = map[string]string{"delta.rowTracking.preserved": "true"}
	}
	return info
}

// withRequiredActions adds the txn action and the row tracking changes that the table's features require.
func (s *State) withRequiredActions(change Transaction) ([]Action, error) {
	actions := slices.Clone(change.Actions)
	if change.Key != "" {
		// Checkpoints keep a txn, so finding a commit takes no search through the log.
		actions = append(actions, Action{Txn: &Txn{AppID: keyPrefix + change.Key, Version: s.Version + 1, LastUpdated: new(time.Now().UnixMilli())}})
	}
	if s.Protocol.HasFeature("rowTracking") && !s.isOn("delta.rowTrackingSuspended") {
		return s.assignRowIDs(actions)
	}
	return actions, nil
}

const rowTrackingDomain = "delta.rowTracking"

// assignRowIDs gives fresh ids to the rows of the added files that have none.
func (s *State) assignRowIDs(actions []Action) ([]Action, error) {
	highest := int64(-1)
	if domain := s.domains[rowTrackingDomain]; domain != nil {
		mark := gjson.Get(domain.Configuration, "rowIdHighWaterMark")
		if !mark.Exists() {
			return nil, engines.Damaged(s.Log.path(""), fmt.Errorf("the %s domain does not say which row ids are taken", rowTrackingDomain))
		}
		highest = mark.Int()
	}
	taken := highest
	for i, action := range actions {
		if action.Add == nil || action.Add.BaseRowID != nil {
			continue
		}
		add := *action.Add
		rows, _ := add.recordedRows() // Every file that onerow adds has statistics.
		add.BaseRowID, add.RowCommitVersion = new(highest+1), new(s.Version+1)
		actions[i].Add, highest = &add, highest+rows
	}
	if highest == taken {
		return actions, nil
	}
	mark := fmt.Sprintf(`{"rowIdHighWaterMark":%d}`, highest)
	return append(actions, Action{DomainMetadata: &DomainMetadata{Domain: rowTrackingDomain, Configuration: mark}}), nil
}

// Find returns the newest commit with this key, or nil if the log has none.
func (s *State) Find(ctx context.Context, key string) (*Commit, error) {
	txn := s.txns[keyPrefix+key]
	if txn == nil {
		return nil, nil
	}
	commit, err := s.Log.Read(ctx, txn.Version)
	if errors.Is(err, ErrCleanedUp) && s.listed.hasGapAt(txn.Version) {
		return nil, engines.Missing(s.Log.commitPath(txn.Version))
	} else if errors.Is(err, ErrCleanedUp) || err == nil && commit.key() != key {
		return nil, nil
	}
	return &commit, err
}

// IsTxnExpired reports whether this is a onerow commit that Find no longer returns because its txn action has
// expired. That happens if the table sets delta.setTransactionRetentionDuration.
func (s *State) IsTxnExpired(commit Commit) bool {
	return commit.key() != "" && s.txns[keyPrefix+commit.key()] == nil
}

func (c Commit) key() string { return c.info().Get("onerowKey").String() }

// undoWindow returns when the commit's Transaction.Keep ends, if it had one.
func (c Commit) undoWindow() (until time.Time, hasWindow bool) {
	keptUntil := c.info().Get("onerowKeptUntil")
	return time.UnixMilli(keptUntil.Int()), keptUntil.Exists()
}

// Record returns the Transaction.Record that was stored with the commit.
func (c Commit) Record() string { return c.info().Get("onerowRecord").String() }

// Restores reports whether the commit is a RESTORE, and its target version, or -1 if it records none.
func (c Commit) Restores() (version int64, restores bool) {
	info := c.info()
	if to := info.Get("operationParameters.version"); to.String() != "" {
		return to.Int(), info.Get("operation").String() == "RESTORE"
	}
	return -1, info.Get("operation").String() == "RESTORE"
}
