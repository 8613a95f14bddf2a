#include <stdexcept>

#include <gmock/gmock.h>

#include "server/api/openapi/document.hpp"

namespace promptherd::api {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(OpenApi, NamesEachDifferenceFromTheRouteTable) {
  const auto describe = [] {
    openapi_document({{.method = "GET", .pattern = "/healthz"},
                      {.method = "GET", .pattern = "/api/v1/novelties"},
                      {.method = "GET", .pattern = "/api/v1/server", .options = {"verbose"}},
                      {.method = "GET", .pattern = "/api/v1/server/log"},
                      {.method = "GET", .pattern = "/api/v1/jobs/{id}/log", .options = {"offset"}}});
  };
  EXPECT_THAT(describe, testing::ThrowsMessage<std::logic_error>(
                            AllOf(HasSubstr("get /api/v1/novelties is not described"),
                                  HasSubstr("post /api/v1/campaigns is not served"),
                                  HasSubstr("get /api/v1/server?verbose is not described"),
                                  HasSubstr("get /api/v1/server/log?offset is not served"), Not(HasSubstr("/healthz")),
                                  Not(HasSubstr("/jobs/{id}/log")))));
}

}  // namespace
}  // namespace promptherd::api
