package metastore

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/thrift/lib/go/thrift"
)

// record is a Thrift struct, by field id. Without generated types, a table goes back to the server with every field that
// it came with, whichever version of Hive that is.
type record map[int16]value

// value is a Thrift value of any type.
type value struct {
	kind thrift.TType
	// number holds a bool, an integer, or the bits of a double.
	number int64
	text   string
	fields record
	// items are a list's or a set's elements, or a map's keys and values in turn, of these kinds.
	items     []value
	itemKinds [2]thrift.TType
}

func text(of string) value    { return value{kind: thrift.STRING, text: of} }
func int32Of(n int64) value   { return value{kind: thrift.I32, number: n} }
func int64Of(n int64) value   { return value{kind: thrift.I64, number: n} }
func structOf(r record) value { return value{kind: thrift.STRUCT, fields: r} }

func listOf(kind thrift.TType, items ...value) value {
	return value{kind: thrift.LIST, items: items, itemKinds: [2]thrift.TType{kind}}
}

func textMap(entries map[string]string) value {
	encoded := value{kind: thrift.MAP, itemKinds: [2]thrift.TType{thrift.STRING, thrift.STRING}}
	for key, entry := range entries {
		encoded.items = append(encoded.items, text(key), text(entry))
	}
	return encoded
}

// Read implements thrift.TStruct.
func (r record) Read(ctx context.Context, in thrift.TProtocol) error {
	return r.read(ctx, in, thrift.DEFAULT_RECURSION_DEPTH)
}

// read and Write leave out the calls that begin and end things where the binary protocol has no bytes for them.
func (r record) read(ctx context.Context, in thrift.TProtocol, depth int) error {
	for {
		_, kind, id, err := in.ReadFieldBegin(ctx)
		if err != nil || kind == thrift.STOP {
			return err
		}
		if r[id], err = readValue(ctx, in, kind, depth-1); err != nil {
			return err
		}
	}
}

func widen[T int8 | int16 | int32](number T, err error) (int64, error) { return int64(number), err }

func readValue(ctx context.Context, in thrift.TProtocol, kind thrift.TType, depth int) (v value, err error) {
	if depth == 0 {
		return v, errors.New("its reply is nested too deeply")
	}
	count := 0
	switch v.kind = kind; kind {
	case thrift.BOOL, thrift.BYTE:
		v.number, err = widen(in.ReadByte(ctx))
	case thrift.I16:
		v.number, err = widen(in.ReadI16(ctx))
	case thrift.I32:
		v.number, err = widen(in.ReadI32(ctx))
	case thrift.I64, thrift.DOUBLE:
		v.number, err = in.ReadI64(ctx)
	case thrift.STRING:
		v.text, err = in.ReadString(ctx)
	case thrift.STRUCT:
		v.fields = record{}
		err = v.fields.read(ctx, in, depth)
	case thrift.LIST, thrift.SET:
		v.itemKinds[0], count, err = in.ReadListBegin(ctx)
		v.itemKinds[1] = v.itemKinds[0]
	case thrift.MAP:
		v.itemKinds[0], v.itemKinds[1], count, err = in.ReadMapBegin(ctx)
		count *= 2
	default:
		err = fmt.Errorf("its reply has the unknown type %d", kind)
	}
	for i := 0; err == nil && i < count; i++ {
		var item value
		item, err = readValue(ctx, in, v.itemKinds[i%2], depth-1)
		v.items = append(v.items, item)
	}
	return v, err
}

// Write implements thrift.TStruct.
func (r record) Write(ctx context.Context, out thrift.TProtocol) error {
	for id, field := range r {
		if err := errors.Join(out.WriteFieldBegin(ctx, "", field.kind, id), field.write(ctx, out)); err != nil {
			return err
		}
	}
	return out.WriteFieldStop(ctx)
}

func (v value) write(ctx context.Context, out thrift.TProtocol) (err error) {
	switch v.kind {
	case thrift.BOOL, thrift.BYTE:
		return out.WriteByte(ctx, int8(v.number))
	case thrift.I16:
		return out.WriteI16(ctx, int16(v.number))
	case thrift.I32:
		return out.WriteI32(ctx, int32(v.number))
	case thrift.I64, thrift.DOUBLE:
		return out.WriteI64(ctx, v.number)
	case thrift.STRING:
		return out.WriteString(ctx, v.text)
	case thrift.STRUCT:
		return v.fields.Write(ctx, out)
	case thrift.MAP:
		err = out.WriteMapBegin(ctx, v.itemKinds[0], v.itemKinds[1], len(v.items)/2)
	default:
		err = out.WriteListBegin(ctx, v.itemKinds[0], len(v.items))
	}
	for i := 0; err == nil && i < len(v.items); i++ {
		err = v.items[i].write(ctx, out)
	}
	return err
}
