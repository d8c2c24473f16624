package deltalog

import (
	"fmt"
	"slices"
)

// Protocol is what a program must implement to read a table, and to write to it.
type Protocol struct {
	Reader         int32    `json:"minReaderVersion"`
	Writer         int32    `json:"minWriterVersion"`
	ReaderFeatures []string `json:"readerFeatures,omitzero"`
	WriterFeatures []string `json:"writerFeatures,omitzero"`
}

// From these versions on, a protocol lists its features.
const listingReader, listingWriter = 3, 7

var (
	// dataFeatures say how to understand a schema or a data file, so they go wherever the files do.
	dataFeatures = []string{
		"allowColumnDefaults", "columnMapping", "generatedColumns", "identityColumns", "invariants", "timestampNtz",
		"typeWidening", "typeWidening-preview", "variantShredding", "variantShredding-preview", "variantType", "variantType-preview",
	}
	// logFeatures are the others that we implement. "liquid" is clustering's first name.
	logFeatures = []string{
		"appendOnly", "changeDataFeed", "checkConstraints", "checkpointProtection", "clustering", "deletionVectors",
		"domainMetadata", "inCommitTimestamp", "liquid", "rowTracking", "v2Checkpoint", "vacuumProtocolCheck",
	}
)

// Unreadable names what a reader needs and we do not implement.
func (p Protocol) Unreadable() []string {
	return unimplemented("reader", p.Reader, listingReader, p.ReaderFeatures)
}

// Unwritable names what a writer needs and we do not implement.
func (p Protocol) Unwritable() []string {
	return unimplemented("writer", p.Writer, listingWriter, p.WriterFeatures)
}

func unimplemented(role string, version, newest int32, features []string) []string {
	if version > newest {
		return []string{fmt.Sprintf("%s version %d", role, version)}
	}
	return slices.DeleteFunc(slices.Clone(features), func(feature string) bool {
		return slices.Contains(dataFeatures, feature) || slices.Contains(logFeatures, feature)
	})
}

// Lists reports whether the protocol names a feature.
func (p Protocol) Lists(feature string) bool {
	return slices.Contains(p.WriterFeatures, feature) || slices.Contains(p.ReaderFeatures, feature)
}

// ForCopy is the protocol for a new table that holds copies of this one's data files, with no vectors.
func (p Protocol) ForCopy() Protocol {
	if p.Writer < listingWriter {
		return p
	}
	needed := func(features []string) []string {
		return slices.DeleteFunc(slices.Clone(features), func(feature string) bool { return !slices.Contains(dataFeatures, feature) })
	}
	p.ReaderFeatures, p.WriterFeatures = needed(p.ReaderFeatures), needed(p.WriterFeatures)
	if p.Reader == listingReader && len(p.ReaderFeatures) == 0 {
		p.Reader, p.ReaderFeatures = 1, nil
	}
	if p.Reader == 1 && !slices.ContainsFunc(p.WriterFeatures, func(feature string) bool { return feature != "invariants" }) {
		p.Writer, p.WriterFeatures = 2, nil
	}
	return p
}
