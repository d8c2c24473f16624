package rank

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

const someUUID = "0123abcd-4567-89ef-9a0f-fedcba987654"

func TestOnlyLowerCaseUUIDsArePackedAndNoTwoAlike(t *testing.T) {
	pattern := regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	texts := map[[2]uint64]string{}
	for at := range len(someUUID) {
		for letter := range 256 {
			key := []byte(someUUID)
			key[at] = byte(letter)
			var words [2]uint64
			isPacked := packUUID(&words, key)
			require.Equal(t, pattern.Match(key), isPacked, "%q", key)
			if isPacked {
				texts[words] = string(key)
			}
		}
	}
	require.Len(t, texts, 1+32*15)
}

func TestPackedUUIDDiffersFromAKeyOfTheSameBytes(t *testing.T) {
	var words [2]uint64
	require.True(t, packUUID(&words, []byte(someUUID)))
	ranker := New(t.Context(), Layout{WideKey: true}, 4, resources(t, 1<<20))
	writer := ranker.NewWriter()
	for number, key := range [][]byte{[]byte(someUUID), asBytes(words[:]), []byte("0123ABCD" + someUUID[8:]), []byte(someUUID)} {
		require.NoError(t, writer.AddWide(Row(number), key, 0, nil))
	}
	losers := map[int64]bool{}
	rankInto(t.Context(), t, ranker, losers)
	require.Equal(t, map[int64]bool{0: true}, losers)
}
