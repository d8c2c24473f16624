package deltalog

import (
	"fmt"
	"slices"
)

// Protocol is the protocol action: the versions and table features that readers and writers must support.
type Protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// The reader and writer versions from which a protocol lists table features by name.
const featuresReaderVersion, featuresWriterVersion = 3, 7

var (
	// dataFeatures affect how a schema or data file is interpreted, so a table that holds copies of the files
	// needs them too.
	dataFeatures = []string{
		"allowColumnDefaults", "columnMapping", "generatedColumns", "identityColumns", "invariants", "timestampNtz",
		"typeWidening", "typeWidening-preview", "variantShredding", "variantShredding-preview", "variantType", "variantType-preview",
	}
	// logFeatures are the other supported features. "liquid" is the original name of "clustering".
	logFeatures = []string{
		"appendOnly", "changeDataFeed", "checkConstraints", "checkpointProtection", "clustering", "deletionVectors",
		"domainMetadata", "inCommitTimestamp", "liquid", "rowTracking", "v2Checkpoint", "vacuumProtocolCheck",
	}
)

// UnsupportedReaderFeatures returns the reader version or features that the table requires and onerow does not
// implement.
func (p Protocol) UnsupportedReaderFeatures() []string {
	return unimplemented("reader", p.MinReaderVersion, featuresReaderVersion, p.ReaderFeatures)
}

// UnsupportedWriterFeatures returns the writer version or features that the table requires and onerow does not
// implement.
func (p Protocol) UnsupportedWriterFeatures() []string {
	return unimplemented("writer", p.MinWriterVersion, featuresWriterVersion, p.WriterFeatures)
}

func unimplemented(role string, version, newest int32, features []string) []string {
	if version > newest {
		return []string{fmt.Sprintf("%s version %d", role, version)}
	}
	return slices.DeleteFunc(slices.Clone(features), func(feature string) bool {
		return slices.Contains(dataFeatures, feature) || slices.Contains(logFeatures, feature)
	})
}

// HasFeature reports whether the protocol lists a table feature.
func (p Protocol) HasFeature(feature string) bool {
	return slices.Contains(p.WriterFeatures, feature) || slices.Contains(p.ReaderFeatures, feature)
}

// ForCopy returns the protocol for a new table that holds copies of this table's data files, without deletion
// vectors.
func (p Protocol) ForCopy() Protocol {
	if p.MinWriterVersion < featuresWriterVersion {
		return p
	}
	needed := func(features []string) []string {
		return slices.DeleteFunc(slices.Clone(features), func(feature string) bool { return !slices.Contains(dataFeatures, feature) })
	}
	p.ReaderFeatures, p.WriterFeatures = needed(p.ReaderFeatures), needed(p.WriterFeatures)
	if p.MinReaderVersion == featuresReaderVersion && len(p.ReaderFeatures) == 0 {
		p.MinReaderVersion, p.ReaderFeatures = 1, nil
	}
	if p.MinReaderVersion == 1 && !slices.ContainsFunc(p.WriterFeatures, func(feature string) bool { return feature != "invariants" }) {
		p.MinWriterVersion, p.WriterFeatures = 2, nil
	}
	return p
}
