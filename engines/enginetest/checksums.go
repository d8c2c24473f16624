package enginetest

// CountChecksummedFiles is Python that defines checksummed(folder, *patterns). It returns how many
// files match each pattern, once PyArrow has noticed a flipped bit in each of their column chunks.
const CountChecksummedFiles = `
def checksummed(folder, *patterns):
    import pathlib, pyarrow, pyarrow.parquet
    matches = [list(pathlib.Path(folder).rglob(pattern)) for pattern in patterns]
    for path in sum(matches, []):
        pyarrow.parquet.ParquetFile(path, page_checksum_verification=True).read()
        group = pyarrow.parquet.read_metadata(path).row_group(0)
        for chunk in map(group.column, range(group.num_columns)):
            data = bytearray(path.read_bytes())
            data[(chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size - 1] ^= 1
            try:
                pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), page_checksum_verification=True).read()
            except OSError as error:
                assert "CRC" in str(error), (path, error)
            else:
                raise AssertionError(f"{path} has no checksum in {chunk.path_in_schema}")
    return [len(paths) for paths in matches]
`
