package pqwrite

import "github.com/onerow/onerow/engines/internal/parquet/pqfile"

func (w *Writer) writeAttachment() error {
	if len(w.Attachment) == 0 {
		return nil
	}
	w.Notes[pqfile.AttachmentNote] = pqfile.LocateAttachment(w.Out.Offset, w.Attachment)
	_, err := w.Out.Write(w.Attachment)
	return err
}
