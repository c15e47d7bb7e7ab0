<!-- Runtime settings: mlsubmit -config conf/SystemDS-config.xml. The option "set" overrides them. -->
<root>
  <!-- 0 to 3 and up; 2 is the default, and higher levels add rewrites that cost compile time. -->
  <sysds.optlevel>2</sysds.optlevel>
  <!-- Rows and columns in one block of a distributed matrix. -->
  <sysds.defaultblocksize>1000</sysds.defaultblocksize>
  <!-- Fuse chains of operations into generated code. -->
  <sysds.codegen.enabled>false</sysds.codegen.enabled>
</root>
