package pqfile_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/internal/columns"
	"github.com/onerow/onerow/engines/internal/parquet/pqcopy"
	"github.com/onerow/onerow/engines/internal/parquet/pqfile"
	"github.com/onerow/onerow/engines/internal/parquet/pqtest"
)

func newAttachedFile(t *testing.T) (*pqtest.Workbench, []byte) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int))
	w.Python(`pq.write_table(pa.table({"id": range(100)}), "in", row_group_size=30)`)
	return w, w.Copy("in", "out", pqcopy.CopyOptions{Attachment: []byte("attached bytes")})
}

func TestAnAttachmentIsReadBackAndOtherReadersDoNotSeeIt(t *testing.T) {
	w, _ := newAttachedFile(t)
	attachment, err := w.Open("out").Attachment(t.Context())
	require.NoError(t, err)
	require.Equal(t, "attached bytes", string(attachment))
	w.Python(`assert read("out") == read("in")`)
}

func TestAFileThatOnlyInheritedTheMetadataEntryHasNoAttachment(t *testing.T) {
	w, _ := newAttachedFile(t)
	w.Copy("out", "ours", pqcopy.CopyOptions{})
	w.Python(`
with pq.ParquetWriter("theirs", read("out").schema) as writer:
    writer.write_table(read("out"))
    writer.add_key_value_metadata(pq.read_metadata("out").metadata)`)
	require.NotEmpty(t, w.Open("theirs").MetadataValue(pqfile.AttachmentKey))
	for _, name := range []string{"in", "ours", "theirs"} {
		attachment, err := w.Open(name).Attachment(t.Context())
		require.NoError(t, err)
		require.Nil(t, attachment, name)
	}
}

func TestADamagedAttachmentOrMetadataEntryIsRefusedByName(t *testing.T) {
	w, sound := newAttachedFile(t)
	for _, part := range []string{"attached bytes", w.Open("out").MetadataValue(pqfile.AttachmentKey)} {
		for i := range len(part) {
			damaged := bytes.Clone(sound)
			damaged[bytes.Index(sound, []byte(part))+i] ^= 1
			w.WriteFile("damaged", damaged)
			_, err := w.Open("damaged").Attachment(t.Context())
			require.Equal(t, engines.Failed, engines.KindOf(err))
			require.ErrorContains(t, err, "/damaged is damaged")
		}
	}
}

// idTracker attaches the rows' positions in their inputs.
type idTracker struct{ ids []uint64 }

func (r *idTracker) Origins(to []uint64, first, rows int64) ([]uint64, error) {
	for row := range rows {
		to = append(to, uint64(first+row))
	}
	return to, nil
}

func (r *idTracker) Add(origins []uint64) { r.ids = append(r.ids, origins...) }

func (r *idTracker) Finish() []byte {
	defer func() { r.ids = nil }()
	return fmt.Append(nil, r.ids)
}

func TestATrackerLearnsWhereEachPackedRowCameFrom(t *testing.T) {
	w := pqtest.NewWorkbench(t, pqtest.MappedField(1, "id", columns.Int), pqtest.MappedField(2, "kind", columns.Int))
	w.Python(`
for i in range(3):
    pq.write_table(pa.table({"id": range(1000 * i, 1000 * i + 900), "kind": [n // 7 % 5 for n in range(900)]}), str(i), row_group_size=200)`)
	for name, packing := range map[string]pqcopy.PackOptions{
		"one file":    pqtest.AmpleLimits,
		"small files": {FileBytes: 2000, MemoryBytes: 20_000},
		"sorted":      {FileBytes: 1 << 20, MemoryBytes: 50_000, Orders: []pqcopy.Order{pqcopy.ReadOrder(w.Schema)}, OptimizeForReads: true},
	} {
		tracker := new(idTracker)
		packing.Tracker = tracker
		outputs := w.Pack(packing, "0", "1", "2")
		require.Equal(t, name == "small files", len(outputs) > 1, name)
		for _, output := range outputs {
			attachment, err := w.Open(output).Attachment(t.Context())
			require.NoError(t, err)
			w.Python(fmt.Sprintf(`assert str([id %% 1000 for id in read(%q)["id"].to_pylist()]).replace(",", "") == %q`, output, attachment))
		}
	}
}
