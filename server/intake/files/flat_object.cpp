#include "server/intake/files/flat_object.hpp"

#include <string>
#include <utility>

namespace promptherd {
namespace {

// Takes the events of the library's parser. Returning false stops it.
struct Builder {
  bool start_object(std::size_t) {
    if (!object.is_null()) return false;
    object = Json::object();
    object.get_ref<Json::object_t&>().reserve(8);
    return true;
  }
  bool key(const std::string& name) {
    member = &object[name];
    return true;
  }
  bool null() { return put(nullptr); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(Json::number_integer_t value) { return put(value); }
  bool number_unsigned(Json::number_unsigned_t value) { return put(value); }
  bool number_float(double value, const std::string&) { return put(value); }
  bool string(const std::string& value) { return put(value); }
  static bool end_object() { return true; }
  static bool start_array(std::size_t) { return false; }
  static bool end_array() { return false; }
  static bool binary(const Json::binary_t&) { return false; }
  static bool parse_error(std::size_t, const std::string&, const Json::exception&) { return false; }

  bool put(Json value) {
    if (member == nullptr) return false;
    *std::exchange(member, nullptr) = std::move(value);
    return true;
  }

  Json object;
  Json* member = nullptr;
};

}  // namespace

std::optional<Json> parse_flat_object(std::string_view text) {
  Builder builder;
  if (!Json::sax_parse(text, &builder)) return std::nullopt;
  return std::optional<Json>(std::in_place, std::move(builder.object));
}

}  // namespace promptherd
