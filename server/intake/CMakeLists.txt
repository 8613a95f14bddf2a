find_package(Boost 1.81 CONFIG REQUIRED)
find_package(EXPAT REQUIRED)
find_package(LibArchive REQUIRED)
find_package(PNG REQUIRED)
find_package(TurboJpeg REQUIRED)
find_package(Webp REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Zstd REQUIRED)
find_library(ICONV_LIBRARY iconv) # Where GNU libiconv is installed, its header hides the C library's.

promptherd_library(server_intake
  SOURCES
    attachments.cpp pictures.cpp prompt_from_result.cpp read_options.cpp result_line.cpp
    cells.cpp chat_messages.cpp checked_prompts.cpp given_prompts.cpp
    preview.cpp prompt_file.cpp prompt_object.cpp prompt_template.cpp reading.cpp recipe.cpp scratch.cpp
    setting_columns.cpp shards.cpp stored_prompts.cpp uploaded_files.cpp uploads.cpp variations.cpp
    batch_file.cpp batch_line.cpp batch_options.cpp
    files/byte_stream.cpp files/columnar.cpp files/decoder_process.cpp
    files/delimited.cpp files/encoding.cpp files/json_records.cpp files/row_reader.cpp
    files/table.cpp files/text_stream.cpp files/workbook.cpp files/xlsx.cpp files/zipped_xml.cpp
  PUBLIC server_campaigns
  PRIVATE common_toml server_columnar Boost::headers PNG::PNG TurboJpeg::TurboJpeg Webp::Webp
          EXPAT::EXPAT LibArchive::LibArchive ZLIB::ZLIB Zstd::Zstd $<$<BOOL:${ICONV_LIBRARY}>:${ICONV_LIBRARY}>)
