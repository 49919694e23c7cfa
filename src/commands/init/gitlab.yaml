# This makes merge request pipelines. A job that is not in them cannot block a merge, so give
# .gitlab-ci.yml `workflow: rules` that run your other jobs there too.
.benchfold:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      interruptible: true
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

# It compiles only when the cache has another version.
install-benchfold:
  extends: .benchfold
  needs: []
  image: rust:1.95-bookworm
  inherit: {default: [tags]}
  variables: {GIT_STRATEGY: none}
  script:
    - cargo install --locked --root .benchfold --git URL benchfold
  cache: {key: benchfold, paths: [.benchfold]}
  artifacts: {paths: [.benchfold/bin], expire_in: 1 week}

benchmark:
  extends: .benchfold
  needs: [install-benchfold]
  image: IMAGE
  script:
    - .benchfold/bin/benchfold ci --site benchfold-site --report benchfold.html --report benchfold.xml
  artifacts:
    when: always
    expose_as: Benchmarks
    paths: [benchfold.html, benchfold-site/]
    reports: {junit: benchfold.xml}

# To publish the history, set the variable BENCHFOLD_PAGES to true.
# It replaces what the project has on Pages.
publish-benchmarks:
  needs: [benchmark]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $BENCHFOLD_PAGES == "true"
      when: always
  script: [test -f benchfold-site/index.html]
  pages: {publish: benchfold-site}
  artifacts: {paths: [benchfold-site]}
