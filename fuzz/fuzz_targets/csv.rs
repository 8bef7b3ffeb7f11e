//! CSV input: dialect detection, record splitting and type inference give valid arrays or an error.
#![no_main]

use firn_formats::Format;
use firn_fuzz::{check_input_file, write_seed_corpus};

const SEEDS: [&str; 5] = [
    "id,name,total\n1,Ann,19.90\n2,\"Bob \"\"B\"\"\nJr\",\n",
    "\u{feff}Sales report\r\n\r\nday;amount\r\n31.12.2024;1.234,50\r\n01.02.2025;-7,25\r\n",
    "at\tok\n2024-02-29T23:59:59.5+05:30\ttrue\n2024-03-01 00:00:00Z\tFALSE\n",
    "sep=|\na|b\n1e308|00123\nNaN|12/31/2024\n",
    "item,count\na,1\nb,2\nTotal,3\n",
];

libfuzzer_sys::fuzz_target!(init: write_seed_corpus(SEEDS), |bytes: &[u8]| check_input_file(bytes, Format::Csv));
