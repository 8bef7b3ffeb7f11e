//! Parses the Thrift `PageHeader` that precedes each page of a column chunk.

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata};

use super::thrift::{STRUCT, ThriftReader};

const DATA_PAGE: i32 = 0;
const INDEX_PAGE: i32 = 1;
const DICTIONARY_PAGE: i32 = 2;
const DATA_PAGE_V2: i32 = 3;

pub(super) struct PageHeader {
    /// The encoded size of the header.
    pub(super) header_size: usize,
    pub(super) compressed_size: usize,
    pub(super) uncompressed_size: usize,
    /// The CRC-32 of the compressed page.
    pub(super) checksum: Option<u32>,
    /// The page with an empty buffer. `None` for an index page, which readers skip.
    pub(super) page: Option<Page>,
}

impl PageHeader {
    /// Parses the header at the start of `bytes`. Returns `None` if it is malformed or truncated.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut reader = ThriftReader(bytes);
        let mut id = 0;
        let mut common_fields = [None; 4];
        let mut type_fields = [None; 7];
        while let Some(type_id) = reader.read_field_header(&mut id)? {
            match id {
                1..=4 => common_fields[id as usize - 1] = Some(reader.read_i32(type_id)?),
                5..=8 if type_id == STRUCT => type_fields = read_integer_fields(&mut reader)?,
                _ => reader.skip_field(type_id, 0)?,
            }
        }
        let [page_type, uncompressed_size, compressed_size, checksum] = common_fields;
        Some(Self {
            header_size: bytes.len() - reader.0.len(),
            compressed_size: compressed_size?.try_into().ok()?,
            uncompressed_size: uncompressed_size?.try_into().ok()?,
            checksum: checksum.map(i32::cast_unsigned),
            page: if page_type? == INDEX_PAGE {
                None
            } else {
                Some(create_empty_page(page_type?, type_fields)?)
            },
        })
    }

    /// The size of the header and the compressed page.
    pub(super) fn total_size(&self) -> usize {
        self.header_size + self.compressed_size
    }

    pub(super) fn metadata(&self) -> Option<PageMetadata> {
        let page = self.page.as_ref()?;
        let num_rows = match page {
            Page::DataPageV2 { num_rows, .. } => Some(*num_rows as usize),
            _ => None,
        };
        let is_dict = page.is_dictionary_page();
        Some(PageMetadata { num_rows, num_levels: (!is_dict).then_some(page.num_values() as usize), is_dict })
    }
}

/// Reads the integer and boolean fields with IDs 1 to 7 of a struct, and skips the others, such as statistics.
fn read_integer_fields(reader: &mut ThriftReader<'_>) -> Option<[Option<i32>; 7]> {
    let mut fields = [None; 7];
    let mut id = 0;
    while let Some(type_id) = reader.read_field_header(&mut id)? {
        match id {
            1..=7 if type_id != STRUCT => fields[id as usize - 1] = Some(reader.read_i32(type_id)?),
            _ => reader.skip_field(type_id, 0)?,
        }
    }
    Some(fields)
}

/// `fields` are those of the header struct for `page_type`, in the order of their IDs in parquet.thrift.
fn create_empty_page(page_type: i32, fields: [Option<i32>; 7]) -> Option<Page> {
    let get_count = |index: usize| u32::try_from(fields[index]?).ok();
    let get_encoding = |index: usize| {
        Encoding::VARIANTS.iter().copied().find(|encoding| Some(*encoding as i32) == fields[index])
    };
    let buf = Bytes::new();
    let num_values = get_count(0)?;
    Some(match page_type {
        DICTIONARY_PAGE => {
            Page::DictionaryPage { buf, num_values, encoding: get_encoding(1)?, is_sorted: false }
        }
        DATA_PAGE => Page::DataPage {
            buf,
            num_values,
            encoding: get_encoding(1)?,
            def_level_encoding: get_encoding(2)?,
            rep_level_encoding: get_encoding(3)?,
            statistics: None,
        },
        DATA_PAGE_V2 => Page::DataPageV2 {
            buf,
            num_values,
            num_nulls: get_count(1)?,
            num_rows: get_count(2)?,
            encoding: get_encoding(3)?,
            def_levels_byte_len: get_count(4)?,
            rep_levels_byte_len: get_count(5)?,
            is_compressed: fields[6] != Some(0),
            statistics: None,
        },
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    // 0x15 is an i32 field with the next ID, and is followed by a zigzag varint. 0x?c starts a struct field.
    const V1_HEADER: &[u8] = &[
        0x15, 0, 0x15, 0xc8, 1, 0x15, 80, 0x15, 1, // DATA_PAGE, 100 bytes, 40 compressed, CRC -1
        0x1c, 0x15, 20, 0x15, 16, 0x15, 6, 0x15, 6, // 10 values, RLE_DICTIONARY, RLE, RLE
        0x1c, 0x18, 1, b'z', 0, 0, 0, // statistics with a max
    ];

    #[test]
    fn v1_data_page_header_is_parsed() {
        let header = PageHeader::parse(&[V1_HEADER, b"page data"].concat()).unwrap();
        assert_eq!((header.uncompressed_size, header.compressed_size), (100, 40));
        assert_eq!((header.header_size, header.checksum), (V1_HEADER.len(), Some(u32::MAX)));
        let page = header.page.unwrap();
        assert!(matches!(page, Page::DataPage { num_values: 10, encoding: Encoding::RLE_DICTIONARY, .. }));
    }

    #[test]
    fn v2_data_page_is_compressed_unless_its_header_says_otherwise() {
        let fields = b"\x15\x06\x15\x12\x15\x12\x5c\x15\x0a\x15\x02\x15\x08\x15\x00\x15\x06\x15\x04";
        for (suffix, expected) in [(&[0, 0][..], true), (&[0x11, 0, 0], true), (&[0x12, 0, 0], false)] {
            let page = PageHeader::parse(&[fields, suffix].concat()).unwrap().page.unwrap();
            assert!(matches!(page, Page::DataPageV2 {
                num_values: 5, num_nulls: 1, num_rows: 4, def_levels_byte_len: 3, rep_levels_byte_len: 2,
                is_compressed, ..
            } if is_compressed == expected));
        }
    }

    #[test]
    fn dictionary_and_index_pages_are_recognized() {
        let header = PageHeader::parse(b"\x15\x04\x15\x10\x15\x10\x4c\x15\x04\x15\x00\x00\x00").unwrap();
        assert!(matches!(header.page, Some(Page::DictionaryPage { num_values: 2, .. })));
        assert!(PageHeader::parse(b"\x15\x02\x15\x00\x15\x00\x00").unwrap().page.is_none());
    }

    #[test]
    fn truncated_and_malformed_headers_are_rejected() {
        for length in 0..V1_HEADER.len() {
            assert!(PageHeader::parse(&V1_HEADER[..length]).is_none(), "length {length}");
        }
        // An unknown page type, a negative size, a negative value count, and an unknown encoding.
        for (index, byte) in [(1, 8), (6, 1), (11, 1), (13, 100)] {
            let mut bytes = V1_HEADER.to_vec();
            bytes[index] = byte;
            assert!(PageHeader::parse(&bytes).is_none(), "index {index}");
        }
    }
}
