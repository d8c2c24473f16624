package storage_test

import (
	"io/fs"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob/memblob"

	"github.com/onerow/onerow/engines/internal/storage"
)

func TestOfManyNewFilesOfOneNameOneIsWritten(t *testing.T) {
	for folder, store := range map[string]storage.Store{
		t.TempDir(): storage.Local{}, "s3://lake/t": storage.Bucket{Blobs: memblob.OpenBucket(nil), Location: "s3://lake"},
	} {
		path, outcomes := storage.Join(folder, "log", "1"), make([]error, 8)
		var writers sync.WaitGroup
		for i := range outcomes {
			writers.Go(func() { outcomes[i] = store.WriteNew(t.Context(), path, []byte{byte(i)}) })
		}
		writers.Wait()
		stored, err := storage.Read(t.Context(), store, path)
		require.NoError(t, err)
		for i, outcome := range outcomes {
			if i == int(stored[0]) {
				require.NoError(t, outcome)
			} else {
				require.ErrorIs(t, outcome, fs.ErrExist)
			}
		}
		left, err := store.List(t.Context(), folder+"/")
		require.NoError(t, err)
		require.Len(t, left, 1)
	}
}

func TestAFolderThatIsStoredAsAnEmptyFileIsNotListed(t *testing.T) {
	store := storage.Bucket{Blobs: memblob.OpenBucket(nil), Location: "abfss://c@a"}
	for _, name := range []string{"t/a", "t/a/b", "t/a/b/file"} {
		require.NoError(t, store.WriteNew(t.Context(), "abfss://c@a/"+name, nil))
	}
	listed, err := store.List(t.Context(), "abfss://c@a/t/")
	require.NoError(t, err)
	require.Len(t, listed, 1)
	require.Equal(t, "abfss://c@a/t/a/b/file", listed[0].Path)
}
