package deltalog

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// Action is one line of a commit, or one row of a checkpoint. One of its fields is set.
// The tags name the columns of a checkpoint too.
type Action struct {
	Txn      *Txn      `json:"txn,omitzero"`
	Add      *Add      `json:"add,omitzero"`
	Remove   *Remove   `json:"remove,omitzero"`
	Metadata *Metadata `json:"metaData,omitzero"`
	Protocol *Protocol `json:"protocol,omitzero"`
	Domain   *Domain   `json:"domainMetadata,omitzero"`

	Sidecar *Sidecar `json:"sidecar,omitzero" checkpoint:"read"`
	Change  *Change  `json:"cdc,omitzero" checkpoint:"never"`
	// Info can be any JSON at all.
	Info json.RawMessage `json:"commitInfo,omitzero" checkpoint:"never"`
}

// Add brings a data file, less the rows in its vector, into the table.
type Add struct {
	Path               string  `json:"path"`
	PartitionValues    Strings `json:"partitionValues"`
	Size               int64   `json:"size"`
	ModificationTime   int64   `json:"modificationTime"`
	DataChange         bool    `json:"dataChange"`
	Stats              string  `json:"stats,omitzero"`
	Tags               Strings `json:"tags,omitzero"`
	Vector             *Vector `json:"deletionVector,omitzero"`
	BaseRowID          *int64  `json:"baseRowId,omitzero"`
	RowCommitVersion   *int64  `json:"defaultRowCommitVersion,omitzero"`
	ClusteringProvider string  `json:"clusteringProvider,omitzero"`
}

// Remove cancels the Add that has the same path and vector.
type Remove struct {
	Path              string  `json:"path"`
	DeletionTimestamp int64   `json:"deletionTimestamp,omitzero"`
	DataChange        bool    `json:"dataChange"`
	Extended          bool    `json:"extendedFileMetadata,omitzero"`
	PartitionValues   Strings `json:"partitionValues,omitzero"`
	Size              *int64  `json:"size,omitzero"`
	Vector            *Vector `json:"deletionVector,omitzero"`
	BaseRowID         *int64  `json:"baseRowId,omitzero"`
	RowCommitVersion  *int64  `json:"defaultRowCommitVersion,omitzero"`
}

// Removal returns the action that cancels this one.
func (a Add) Removal(at int64, dataChange bool) *Remove {
	return &Remove{
		Path: a.Path, DeletionTimestamp: at, DataChange: dataChange, Extended: true, PartitionValues: a.PartitionValues,
		Size: &a.Size, Vector: a.Vector, BaseRowID: a.BaseRowID, RowCommitVersion: a.RowCommitVersion,
	}
}

// Change is a file of the change data feed.
type Change struct {
	Path            string  `json:"path"`
	PartitionValues Strings `json:"partitionValues"`
	Size            int64   `json:"size"`
	DataChange      bool    `json:"dataChange"`
}

// Metadata is a table's definition.
type Metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitzero"`
	Description      string            `json:"description,omitzero"`
	Format           Format            `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	CreatedTime      *int64            `json:"createdTime,omitzero"`
}

// Format is the kind of a table's data files.
type Format struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

// Txn is how far one application has come.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitzero"`
}

// Domain is the state of one feature or application.
type Domain struct {
	Domain        string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// Sidecar names a file that holds a part of a checkpoint.
type Sidecar struct {
	Path string `json:"path"`
}

// Strings is a map whose values may be null.
type Strings map[string]*string

// Key is the same for two maps exactly when they hold the same texts.
func (s Strings) Key() string {
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name] != nil {
			key = strconv.AppendQuote(strconv.AppendQuote(key, name), *s[name])
		}
	}
	return string(key)
}
