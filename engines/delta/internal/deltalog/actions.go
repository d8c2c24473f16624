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
	Txn            *Txn            `json:"txn,omitzero"`
	Add            *Add            `json:"add,omitzero"`
	Remove         *Remove         `json:"remove,omitzero"`
	Metadata       *Metadata       `json:"metaData,omitzero"`
	Protocol       *Protocol       `json:"protocol,omitzero"`
	DomainMetadata *DomainMetadata `json:"domainMetadata,omitzero"`

	Sidecar *Sidecar    `json:"sidecar,omitzero" checkpoint:"read"`
	CDC     *AddCDCFile `json:"cdc,omitzero" checkpoint:"never"`
	// CommitInfo can be any JSON value.
	CommitInfo json.RawMessage `json:"commitInfo,omitzero" checkpoint:"never"`
}

// Add is the add action. It adds a data file to the table, except for the rows in its deletion vector.
type Add struct {
	Path               string          `json:"path"`
	PartitionValues    StringMap       `json:"partitionValues"`
	Size               int64           `json:"size"`
	ModificationTime   int64           `json:"modificationTime"`
	DataChange         bool            `json:"dataChange"`
	Stats              string          `json:"stats,omitzero"`
	Tags               StringMap       `json:"tags,omitzero"`
	DeletionVector     *DeletionVector `json:"deletionVector,omitzero"`
	BaseRowID          *int64          `json:"baseRowId,omitzero"`
	RowCommitVersion   *int64          `json:"defaultRowCommitVersion,omitzero"`
	ClusteringProvider string          `json:"clusteringProvider,omitzero"`
}

// Remove is the remove action. It cancels the Add that has the same path and deletion vector.
type Remove struct {
	Path                 string          `json:"path"`
	DeletionTimestamp    int64           `json:"deletionTimestamp,omitzero"`
	DataChange           bool            `json:"dataChange"`
	ExtendedFileMetadata bool            `json:"extendedFileMetadata,omitzero"`
	PartitionValues      StringMap       `json:"partitionValues,omitzero"`
	Size                 *int64          `json:"size,omitzero"`
	DeletionVector       *DeletionVector `json:"deletionVector,omitzero"`
	BaseRowID            *int64          `json:"baseRowId,omitzero"`
	RowCommitVersion     *int64          `json:"defaultRowCommitVersion,omitzero"`
}

// ToRemove returns the remove action that cancels this add.
func (a Add) ToRemove(at int64, dataChange bool) *Remove {
	return &Remove{
		Path: a.Path, DeletionTimestamp: at, DataChange: dataChange, ExtendedFileMetadata: true, PartitionValues: a.PartitionValues,
		Size: &a.Size, DeletionVector: a.DeletionVector, BaseRowID: a.BaseRowID, RowCommitVersion: a.RowCommitVersion,
	}
}

// AddCDCFile is the cdc action. It adds a change data file.
type AddCDCFile struct {
	Path            string    `json:"path"`
	PartitionValues StringMap `json:"partitionValues"`
	Size            int64     `json:"size"`
	DataChange      bool      `json:"dataChange"`
}

// Metadata is the metaData action: the table's schema, partition columns and properties.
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

// Format is the encoding of a table's data files.
type Format struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

// Txn is the txn action, a transaction identifier. It records the latest version that an application has
// committed.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitzero"`
}

// DomainMetadata is the domainMetadata action: the configuration of one feature or application.
type DomainMetadata struct {
	Domain        string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// Sidecar names a file that holds a part of a checkpoint.
type Sidecar struct {
	Path string `json:"path"`
}

// StringMap is a map whose values may be null.
type StringMap map[string]*string

// Key returns a string that is equal for two maps exactly when their non-null entries are equal.
func (s StringMap) Key() string {
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if s[name] != nil {
			key = strconv.AppendQuote(strconv.AppendQuote(key, name), *s[name])
		}
	}
	return string(key)
}
