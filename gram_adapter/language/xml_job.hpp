#pragma once

#include <string>
#include <vector>

#include "gram_adapter/language/gram_job.hpp"
#include "gram_adapter/xml/document.hpp"
#include "gram_adapter/xml/nodes.hpp"

namespace htcgrid::gram {

/// A <job> or a <multiJob> that has been checked.
class XmlJob {
public:
    XmlJob(const xml::Document& source, xml::Node job);
    /// Of a whole document. `source` names it in messages.
    [[nodiscard]] static XmlJob parse(std::string_view text, std::string source);

    [[nodiscard]] bool is_multi() const { return xml::local_name(root()) == "multiJob"; }
    /// In normal form.
    [[nodiscard]] xml::Node root() const { return tree_.first_child(); }
    /// The elements that stand for jobs: the root, or a multijob's subjobs.
    [[nodiscard]] std::vector<xml::Node> jobs() const;

    /// What a subjob leaves out, it has from its multijob.
    [[nodiscard]] GramJob read(xml::Node job) const;

    /// The root or a subjob, as a document of its own.
    [[nodiscard]] static std::string to_text(xml::Node job);

private:
    pugi::xml_document tree_;
};

}  // namespace htcgrid::gram
