# Build it with: rattler-build build --recipe scripts/packaging/conda/recipe.yaml
# npm fetches the status page's libraries. If it needs your proxy's variables for that, add --env-isolation none.
package:
  name: htcgrid
  version: 0.2.0

source:
  path: ../../..

build:
  script:
    - scripts/packaging/conda/page-libraries "$SRC_DIR/page"
    - cmake -S . -B build-conda -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX" -DIconv_IS_BUILT_IN=OFF
      -DCHART_JS="$SRC_DIR/page/share/htcgrid-page/chart.min.js"
      -DDAGRE_JS="$SRC_DIR/page/share/htcgrid-page/dagre.min.js"
      -DD3_DISPATCH_JS="$SRC_DIR/page/share/htcgrid-page/d3-dispatch.min.js"
      -DD3_SELECTION_JS="$SRC_DIR/page/share/htcgrid-page/d3-selection.min.js"
      -DD3_DRAG_JS="$SRC_DIR/page/share/htcgrid-page/d3-drag.min.js"
    - cmake --build build-conda --parallel "$CPU_COUNT"
    - for part in client server launcher; do cmake --install build-conda --strip --component $part; done

requirements:
  build:
    - gxx_${{ target_platform }} 12.*
    - sysroot_${{ target_platform }} 2.28.*
    - cmake >=3.25,<4
    - gawk
    - ninja
    - nodejs
    - pkg-config
  host:
    - cli11 2.3.*
    - fmt 10.*
    - gsoap
    - libarchive
    - libboost-devel 1.84.*
    - libcurl
    - libiconv
    - libpq 18.*
    - libprotobuf 3.21.*
    - libsqlite
    - nlohmann_json 3.11.*
    - openssl 3.*
    - pugixml
    - scitokens-cpp
    - spdlog
    - tomlplusplus
    - voms
    - zlib
  run:
    - postgresql 18.*  # It must match libpq, and builds before 17 lack LZ4.

tests:
  - script:
      - export HTCGRID_HOME=$PWD/home
      - test "$(htcgrid run -- echo hello)" = hello
      - htcgrid down

about:
  summary: A gateway that runs many small tasks on a cluster
