AllCops:
  TargetRubyVersion: 3.0
  NewCops: enable
  SuggestExtensions: false
