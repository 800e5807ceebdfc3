<?xml version="1.0"?>
<configuration/>
