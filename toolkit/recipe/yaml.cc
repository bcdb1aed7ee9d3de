#include "toolkit/recipe/yaml.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "yaml-cpp/emitter.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/exceptions.h"
#include "yaml-cpp/parser.h"

namespace octet::internal {
namespace {

constexpr std::string_view kMergeKey = "<<";
constexpr std::string_view kTags[] = {"",    "?",     "!",    "!Pruner", "python/tuple", "str",
                                      "int", "float", "bool", "null",    "seq",          "map"};

// Builds the tree from the parser's events, so that limits hold before anything is expanded.
// The only way to stop the parser is to throw.
class TreeBuilder final : public YAML::EventHandler {
 public:
  Tree TakeRoot() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Finish(Start(Tree::kNull, mark, "", ""), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Finish(Start(Tree::kText, mark, tag, value), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    mark_ = mark;
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) Refuse("an alias stands inside the value that it names");
    Count(found->second, open_.size());
    Finish(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open_.push_back({Start(Tree::kList, mark, tag, ""), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open_.push_back({Start(Tree::kMapping, mark, tag, ""), anchor});
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct Collection {
    Tree tree;
    YAML::anchor_t anchor;
    Tree key;  // That waits for its value.
    Tree merged;
    std::set<std::string> keys;
  };

  [[noreturn]] void Refuse(const std::string& why) const {
    throw YAML::ParserException(mark_, why);
  }

  void Count(const Tree& tree, size_t depth) {
    bytes_ += tree.key.size() + tree.text.size();
    if (depth > kMaxYamlDepth) Refuse(absl::StrCat("values nest over ", kMaxYamlDepth, " deep"));
    if (++values_ > kMaxYamlValues || bytes_ > kMaxYamlBytes) {
      Refuse(absl::StrCat("with aliases expanded, there are over ", kMaxYamlValues, " values or ",
                          kMaxYamlBytes >> 20, " MiB"));
    }
    for (const Tree& item : tree.items) Count(item, depth + 1);
  }

  Tree Start(Setting::Kind kind, const YAML::Mark& mark, std::string_view tag, std::string text) {
    mark_ = mark;
    if (std::ranges::count(kTags, absl::StripPrefix(tag, "tag:yaml.org,2002:")) == 0)
      Refuse(absl::StrCat("unknown tag '", tag, "'; the tags are !Pruner and !!python/tuple"));
    Tree tree{.kind = kind, .line = mark.line + 1, .text = std::move(text)};
    Count(tree, open_.size());
    return tree;
  }

  void Close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    for (const Tree& source : closed.merged.Entries()) {
      if (source.kind != Tree::kMapping) Refuse("only mappings can be merged with <<");
      for (const Tree& item : source.items) {
        if (closed.keys.insert(item.key).second) closed.tree.items.push_back(item);
      }
    }
    Finish(std::move(closed.tree), closed.anchor);
  }

  void Finish(Tree tree, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = tree;
    if (open_.empty()) {
      if (root_ && tree.kind != Tree::kNull) Refuse("a second document begins; keep one");
      if (!root_) root_ = std::move(tree);
    } else if (open_.back().tree.kind == Tree::kList) {
      open_.back().tree.items.push_back(std::move(tree));
    } else {
      AddToMapping(std::move(tree), open_.back());
    }
  }

  void AddToMapping(Tree tree, Collection& mapping) const {
    if (!mapping.key) {
      if (!tree.is_scalar()) Refuse("a key is missing, or is not plain text");
      if (!mapping.keys.insert(tree.text).second)
        Refuse(absl::StrCat("the key '", tree.text, "' is given twice; keep one"));
      mapping.key = std::move(tree);
      return;
    }
    tree.line = mapping.key.line;
    tree.key = std::exchange(mapping.key, {}).text;
    if (tree.key == kMergeKey) {
      mapping.merged = std::move(tree);
    } else {
      mapping.tree.items.push_back(std::move(tree));
    }
  }

  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Tree> anchors_;
  Tree root_;
  YAML::Mark mark_;
  size_t values_ = 0;
  size_t bytes_ = 0;
};

// The parser's own messages do not name the characters that cannot be seen.
std::string_view HintFor(std::string_view text) {
  if (absl::StrContains(text, "\n\t")) return "; indent with spaces, not tabs";
  if (absl::StrContains(text, "\xc2\xa0")) return "; replace the no-break spaces by plain ones";
  return absl::StrContains(text, "```") ? "; remove the lines with ```" : "";
}

void EmitText(const std::string& text, YAML::Emitter& out) {
  double number = 0;
  bool truth = false;
  if (absl::SimpleAtod(text, &number) || absl::SimpleAtob(text, &truth)) out << YAML::DoubleQuoted;
  out << text;
}

void Emit(const Tree& tree, YAML::Emitter& out) {
  if (tree.kind == Tree::kMapping) {
    if (tree.items.empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const Tree& item : tree.items) {
      EmitText(item.key, out);
      Emit(item, out);
    }
    out << YAML::EndMap;
  } else if (tree.kind == Tree::kList) {
    if (std::ranges::count(tree.items, Tree::kMapping, &Tree::kind) == 0) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const Tree& item : tree.items) Emit(item, out);
    out << YAML::EndSeq;
  } else if (tree.kind == Tree::kText) {
    EmitText(tree.text, out);
  } else if (tree.is_scalar()) {
    out << tree.text;
  } else {
    out << YAML::Null;
  }
}

}  // namespace

absl::StatusOr<Tree> ParseYaml(std::string_view text) {
  OCTET_REQUIRE(text.size() <= kMaxYamlBytes, "is over ", kMaxYamlBytes >> 20,
                " MiB, the limit for a recipe");
  std::istringstream stream(absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}}));
  TreeBuilder builder;
  try {
    YAML::Parser parser(stream);
    // The second round is there to refuse a second document.
    if (parser.HandleNextDocument(builder)) parser.HandleNextDocument(builder);
  } catch (const YAML::Exception& exception) {
    return Invalid("line ", exception.mark.line + 1, ": cannot be read as YAML: ", exception.msg,
                   HintFor(text));
  }
  return builder.TakeRoot();
}

std::string ToYaml(const Tree& tree) {
  YAML::Emitter out;
  Emit(tree, out);
  return absl::StrCat(out.c_str(), "\n");
}

}  // namespace octet::internal
