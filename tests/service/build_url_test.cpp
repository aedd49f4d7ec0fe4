// A build is known by its hash, so a new URL for it makes no revision.

#include <gtest/gtest.h>

#include "service/planner_fixture.h"

namespace fleet::planner {
namespace {

std::string with_build(const std::string& version, char digit, const std::string& path) {
  const Json build{{"url", "https://example.com/" + path}, {"sha256", std::string(64, digit)}};
  return Json{{"version", version}, {"build", build}}.dump();
}

std::vector<std::string> paths_of(const Deployment& deployment) {
  std::vector<std::string> paths;
  for (const Revision& one : deployment.revisions) {
    const std::string& url = one.server_template.build.url;
    paths.push_back(url.substr(url.rfind('/') + 1));
  }
  return paths;
}

TEST(BuildUrl, ANewOneGoesToEveryRevisionWithThatHash) {
  Fixture fixture;
  fixture.deploy(with_build("1", 'a', "old"));
  fixture.deploy(with_build("2", 'b', "other"));
  fixture.deploy(with_build("3", 'a', "old"));
  fixture.deploy(with_build("3", 'a', "new"), false);
  EXPECT_EQ(paths_of(fixture.deployment), (std::vector<std::string>{"new", "other", "new"}));
  EXPECT_EQ(fixture.deployment.stage, Stage::rolling);
}

TEST(BuildUrl, TheServingRevisionsFileWithANewOneEndsATrial) {
  Fixture fixture;
  fixture.deploy(with_build("1", 'a', "old"));
  fixture.deploy(with_build("2", 'b', "other"), false);
  fixture.deploy(with_build("1", 'a', "new"), false);
  EXPECT_EQ(paths_of(fixture.deployment), (std::vector<std::string>{"new", "other"}));
  EXPECT_EQ(fixture.deployment.target, 1);
}

TEST(BuildUrl, ANewHashAtTheSameUrlIsARevision) {
  Fixture fixture;
  fixture.deploy(with_build("1", 'a', "latest"));
  fixture.deploy(with_build("1", 'b', "latest"), false);
  EXPECT_EQ(fixture.deployment.target, 2);
}

}  // namespace
}  // namespace fleet::planner
