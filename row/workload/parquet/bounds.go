package parquet

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// A small file can claim, or unpack to, any size. These bound what is believed.
const (
	maxJSONBytes     = 64 << 20
	maxUnpackedBytes = 256 << 20
	maxValues        = 8 << 20
	maxFooterBytes   = 2 << 20
	maxSchemaNodes   = 1024
	maxFixedBytes    = 64
)

const errTooLarge = refusal("this Parquet file unpacks to more than the limit of 64 MiB of rows, 256 MiB of pages or 8 million values; use --limit, or split the file")

func open(data []byte) (*parquet.File, error) {
	if n := len(data); n >= 12 && bytes.HasSuffix(data, []byte("PAR1")) {
		if size := int64(binary.LittleEndian.Uint32(data[n-8:])); size > maxFooterBytes && size < int64(n) {
			return nil, refusal("this Parquet file's footer is larger than the limit of 2 MiB; write it with fewer row groups")
		}
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.FileCompressionCodecs(codecs()...))
	if err != nil {
		return nil, err
	}
	schema := file.Metadata().Schema
	if len(schema) > maxSchemaNodes {
		return nil, refusal("this Parquet file has more than the limit of 1024 columns; leave some out")
	}
	return file, checkLengths(file.Root())
}

func checkLengths(c *parquet.Column) error {
	if c.Leaf() && c.Type().Kind() == parquet.FixedLenByteArray && c.Type().Length() > maxFixedBytes {
		return refusal("this Parquet file has a column of binary data; save the table without it")
	}
	for _, inner := range c.Columns() {
		if err := checkLengths(inner); err != nil {
			return err
		}
	}
	return nil
}

// budget is what the pages that are still to be read may hold.
type budget struct{ bytes, values int64 }

// spend goes through the headers of a row group's pages, before the library makes room for what they claim.
func (b *budget) spend(data []byte, group *format.RowGroup) error {
	for i := range group.Columns {
		chunk := &group.Columns[i].MetaData
		from := chunk.DataPageOffset
		if chunk.DictionaryPageOffset != 0 {
			from = chunk.DictionaryPageOffset
		}
		if from < 0 || chunk.TotalCompressedSize < 0 || chunk.TotalCompressedSize > int64(len(data))-from {
			return errors.New("a column lies outside the file")
		}
		for pages := data[from : from+chunk.TotalCompressedSize]; len(pages) > 0; {
			var header format.PageHeader
			reader := new(thrift.CompactProtocol).NewReaderFromBytes(pages)
			if err := thrift.NewDecoder(reader).Decode(&header); err != nil {
				return err
			}
			if pages = pages[reader.BytesRead():]; header.CompressedPageSize < 0 || int(header.CompressedPageSize) > len(pages) {
				return errors.New("a page lies outside its column")
			}
			pages = pages[header.CompressedPageSize:]
			if err := b.page(&header, reader.BytesRead()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *budget) page(h *format.PageHeader, headerBytes int) error {
	const overhead = 256 // of reading any page
	first, second := h.DataPageHeader.V, h.DataPageHeaderV2.V
	if first.Encoding == format.DeltaByteArray || second.Encoding == format.DeltaByteArray { // its size has no bound short of decoding it
		return refusal("this Parquet file has the encoding DELTA_BYTE_ARRAY; write it with the plain or the dictionary encoding")
	}
	counts := [...]int32{first.NumValues, second.NumValues, h.DictionaryPageHeader.V.NumValues}
	if min(h.UncompressedPageSize, counts[0], counts[1], counts[2]) < 0 {
		return errors.New("a page has a negative size")
	}
	b.bytes -= int64(max(h.UncompressedPageSize, h.CompressedPageSize)) + int64(headerBytes) + overhead
	b.values -= int64(max(counts[0], counts[1], counts[2]))
	if b.bytes < 0 || b.values < 0 {
		return errTooLarge
	}
	return nil
}

// bounded is a codec that unpacks no more than the room that was made for a page. The library's own grow it.
type bounded struct {
	compress.Codec
	unpack func(room, packed []byte) (int, error)
}

func (c bounded) Decode(dst, src []byte) ([]byte, error) {
	n, err := c.unpack(dst[:cap(dst)], src)
	return dst[:max(n, 0)], err
}

var errOverlong = errors.New("a page is longer than its header says")

func codecs() []compress.Codec {
	return []compress.Codec{
		bounded{&parquet.Snappy, func(room, packed []byte) (int, error) {
			if n, err := snappy.DecodedLen(packed); err == nil && n > len(room) {
				return 0, errOverlong
			}
			page, err := snappy.Decode(room, packed)
			return len(page), err
		}},
		bounded{&parquet.Lz4Raw, func(room, packed []byte) (int, error) { return lz4.UncompressBlock(packed, room) }},
		bounded{&parquet.Brotli, func(room, packed []byte) (int, error) { return fill(room, brotli.NewReader(bytes.NewReader(packed))) }},
		bounded{&parquet.Gzip, func(room, packed []byte) (int, error) {
			r, err := gzip.NewReader(bytes.NewReader(packed))
			if err != nil {
				return 0, err
			}
			return fill(room, r)
		}},
		bounded{&parquet.Zstd, func(room, packed []byte) (int, error) {
			r, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxUnpackedBytes), zstd.WithDecodeAllCapLimit(true))
			if err != nil {
				return 0, err
			}
			defer r.Close()
			page, err := r.DecodeAll(packed, room[:0])
			return copy(room, page), err
		}},
	}
}

func fill(room []byte, r io.Reader) (int, error) {
	page, err := io.ReadAll(io.LimitReader(r, int64(len(room))+1))
	if len(page) > len(room) {
		return 0, errOverlong
	}
	return copy(room, page), err
}
