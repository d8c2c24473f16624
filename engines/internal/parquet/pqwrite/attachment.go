package pqwrite

import "github.com/onerow/onerow/engines/internal/parquet/pqfile"

func (w *Writer) writeAttachment() error {
	if len(w.Attachment) == 0 {
		return nil
	}
	w.KeyValueMetadata[pqfile.AttachmentKey] = pqfile.EncodeAttachmentLocation(w.out.offset, w.Attachment)
	_, err := w.out.Write(w.Attachment)
	return err
}
