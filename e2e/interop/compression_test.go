package interop

import (
	"testing"

	"github.com/onerow/onerow/engines"
)

// Spark reads zstd with the reference library, and Trino with a decoder of its own.
func TestEnginesReadPagesThatAreOnlyHuffmanCoded(t *testing.T) {
	const insert, digest = "INSERT INTO $t SELECT id, md5(cast(id AS STRING)) FROM range", "SELECT count(DISTINCT hash), count_if(hash < '8') FROM $t"
	tb := sparkIcebergV2.create(t, "id BIGINT, hash STRING")
	tb.exec(insert+"(0, 20000)", insert+"(20000, 40000)")
	want := lines(tb.query(digest))
	tb.optimize(engines.Optimize{})
	tb.expect(digest, want...)
	tb.format.engine = trino
	tb.expect(digest, want...)
}
