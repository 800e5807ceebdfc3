<all>
<page>one</page> junk
<page>
two
</page><page>three</page>
</all>
