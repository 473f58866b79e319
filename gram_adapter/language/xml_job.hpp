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
    /// Parses a whole document. `source` names it in error messages.
    [[nodiscard]] static XmlJob parse(std::string_view text, std::string source);

    [[nodiscard]] bool is_multi() const { return xml::local_name(root()) == "multiJob"; }
    /// Returns the root element, in normal form.
    [[nodiscard]] xml::Node root() const { return tree_.first_child(); }
    /// Returns the elements that stand for jobs: the root, or a multijob's subjobs.
    [[nodiscard]] std::vector<xml::Node> jobs() const;

    /// A subjob inherits from its multijob the fields that it leaves out.
    [[nodiscard]] GramJob read(xml::Node job) const;

    /// Serialises the root or a subjob as a document of its own.
    [[nodiscard]] static std::string to_text(xml::Node job);

private:
    pugi::xml_document tree_;
};

}  // namespace htcgrid::gram
